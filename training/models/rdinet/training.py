"""RDINet on the training loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from platewise.errors import InputError
from platewise.plate_inputs import PlateInputs
from platewise.training.checkpoint import Checkpoint
from platewise.training.datasets import nutrition5k
from platewise.training.datasets.example import Example
from platewise.training.models.rdinet.grams import GramsHead
from platewise.training.models.rdinet.network import RDINet, Recipe
from platewise.training.plates import plate_checkpoint, plate_scores, pmae, split_plates
from platewise.training.task import Batch, Scores, Task

__all__ = ["Recipe", "prepare"]


def prepare(recipe: Recipe, data: Path) -> Task:
    modalities = recipe.heads.modalities
    plates = recipe.data.read(data, depth="depth" in modalities)
    ids, names = _vocabulary(recipe, plates, data) if "ingredients" in modalities else ((), ())
    inputs = PlateInputs(
        size=recipe.backbone.size,
        nutrients=recipe.data.nutrients,
        rgb="rgb" in modalities,
        depth=recipe.data.depth if "depth" in modalities else None,
        ingredient_ids=ids,
        ingredient_names=names,
        needs_ingredients=bool(ids) and not recipe.data.list_dropout,
    )
    model = RDINet(recipe, inputs)
    key = f"rdinet {model.backbone.encoder.key} {recipe.heads.grid}"
    frozen = (model.backbone, key) if recipe.backbone.tuning == "frozen" else None
    train, validation = split_plates(plates, inputs, recipe.data, recipe.training, frozen)
    model.heads.mean_totals.copy_(train.mean_totals())

    if recipe.grams_loss and recipe.data.dataset.startswith("nutrition5k"):
        model.grams = GramsHead(recipe.heads.width, plates, nutrition5k.ingredients(data))
        train = replace(train, labels=train.labels | {"grams": model.grams.labels})

    def loss(outputs: Batch, batch: Batch) -> Tensor:
        total = pmae(outputs["predicted"], batch["totals"]).sum()  # 25 to 27
        if model.grams is None:
            return total
        return total + recipe.grams_loss * model.grams.loss(outputs["grams"], batch["grams"])

    def score(seen: Batch) -> Scores:
        scores = plate_scores(inputs.nutrients, seen["predicted"], seen["totals"])
        if "unlisted" not in seen:
            return scores
        listed = scores["error"]
        unlisted = plate_scores(inputs.nutrients, seen["unlisted"], seen["totals"])["error"]
        return {"error": (listed + unlisted) / 2, "with_list": listed, "without_list": unlisted}

    def finish(_seen: Batch) -> Checkpoint:
        model.grams = None
        return plate_checkpoint(recipe, model, plates, inputs)

    return Task(
        model,
        train,
        validation,
        loss=loss,
        labels=("totals",),
        score=score,
        finish=finish,
    )


def _vocabulary(
    recipe: Recipe, plates: Sequence[Example], data: Path
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The ids and the names of the ingredients."""
    if recipe.data.dataset.startswith("nutrition5k"):
        table = nutrition5k.ingredients(data)
        return tuple(row.id for row in table), tuple(row.name for row in table)
    if not (names := tuple(sorted({name for plate in plates for name in plate.ingredients}))):
        raise InputError("No plate lists ingredients. Take them out of heads.modalities.")
    return names, names
