"""The ViT regressor on the training loop."""

from __future__ import annotations

from pathlib import Path

from platewise.plate_inputs import PlateInputs
from platewise.training.models.vit_regressor.model import Recipe, Regressor
from platewise.training.plates import plate_checkpoint, plate_scores, split_plates
from platewise.training.task import Task

__all__ = ["Recipe", "prepare"]


def prepare(recipe: Recipe, data: Path) -> Task:
    plates = recipe.data.read(data)
    inputs = PlateInputs(size=recipe.backbone.size, nutrients=recipe.data.nutrients)
    model = Regressor(recipe)
    key = f"vit_regressor {model.backbone.encoder.key} {recipe.head.pooling}"
    frozen = (model.backbone, key) if recipe.backbone.tuning == "frozen" else None
    train, validation = split_plates(plates, inputs, recipe.data, recipe.training, frozen)
    model.heads.mean_totals.copy_(train.mean_totals())
    return Task(
        model,
        train,
        validation,
        loss=model.loss,
        labels=("totals",),
        score=lambda seen: plate_scores(inputs.nutrients, seen["predicted"], seen["totals"]),
        finish=lambda _seen: plate_checkpoint(recipe, model, plates, inputs),
    )
