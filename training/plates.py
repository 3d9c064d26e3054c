"""What the two regressors share: their training data, scores, checkpoint and serving graphs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn
from torch.utils.data import Dataset

from platewise.contract import NUTRIENTS
from platewise.errors import InputError
from platewise.ingredients import Matcher
from platewise.plate_inputs import FILE_NAME, PlateInputs
from platewise.training.backbone_graph import BackboneStep
from platewise.training.cache import fingerprint
from platewise.training.checkpoint import Checkpoint, halved, prefixed, trained_state
from platewise.training.datasets import catalogue
from platewise.training.datasets.example import Example
from platewise.training.datasets.splits import grouped_split
from platewise.training.features import cached_outputs
from platewise.training.graph import Graph
from platewise.training.recipe import Recipe, Training
from platewise.training.task import Batch, Scores
from platewise.training.views import Augmentation, View

Nutrient = Literal["calories_kcal", "mass_g", "fat_g", "carb_g", "protein_g"]


class PlateData(Augmentation):
    dataset: Literal["nutrition5k-side", "nutrition5k-overhead", "ecustfd", "folder"]
    nutrients: tuple[Nutrient, ...] = Field(NUTRIENTS, min_length=1)

    @field_validator("nutrients")
    @classmethod
    def _in_order(cls, nutrients: tuple[Nutrient, ...]) -> tuple[Nutrient, ...]:
        return tuple(sorted(set(nutrients), key=NUTRIENTS.index))

    def read(self, data: Path, *, depth: bool = False) -> list[Example]:
        plates = catalogue.read(self.dataset, data, "train")
        if depth and not (plates := [plate for plate in plates if plate.depth]):
            raise InputError(f"No training plate of {self.dataset} in {data} has a depth map.")
        for plate in plates:
            if missing := [name for name in self.nutrients if name not in plate.totals]:
                raise InputError(
                    f"{plate.id} has no {missing[0]}. List the totals that every plate has: "
                    "--set 'data.nutrients=[\"mass_g\"]'."
                )
        return plates


@dataclass
class Pictures(Dataset[tuple[Tensor]]):
    """One view of each plate: its photo above its depth map, `uint8` [pictures × size, size, 3]."""

    plates: Sequence[Example]
    inputs: PlateInputs
    view: View = View()  # noqa: RUF009

    def __len__(self) -> int:
        return len(self.plates)

    def __getitem__(self, row: int) -> tuple[Tensor]:
        plate = self.plates[row]
        assert plate.photo is not None
        depth = plate.depth.read_bytes() if plate.depth and self.inputs.depth else None
        try:
            pictures = list(
                map(torch.tensor, self.inputs.pictures(plate.photo.read_bytes(), depth))
            )
        except InputError as error:
            raise InputError(f"{plate.id}: {error}") from None
        photos = int(self.inputs.rgb)
        return (
            torch.cat(
                [*map(self.view, pictures[:photos]), *map(self.view.move, pictures[photos:])]
            ),
        )

    def features(self, backbone: nn.Module, key: str) -> Tensor:
        files = [file for plate in self.plates for file in (plate.photo, plate.depth) if file]
        inputs = self.inputs.size, self.inputs.rgb, self.inputs.depth
        return cached_outputs(backbone, repr((key, inputs, self.view, fingerprint(files))), self)[0]


@dataclass
class Plates(Dataset[Batch]):
    rows: Sequence[int]
    views: Sequence[Pictures | Tensor]
    """Pixels, or a frozen backbone's features. Each example draws one view."""
    labels: Batch

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Batch:
        row, view = self.rows[index], self.views[int(torch.randint(len(self.views), ()))]
        seen = {"features": view[row]} if isinstance(view, Tensor) else {"pixels": view[row][0]}
        return seen | {name: values[row] for name, values in self.labels.items()}

    def mean_totals(self) -> Tensor:
        return self.labels["totals"][list(self.rows)].mean(0).clamp(min=1e-3)


def split_plates(
    plates: Sequence[Example],
    inputs: PlateInputs,
    augmentation: Augmentation,
    training: Training,
    frozen: tuple[nn.Module, str] | None,
) -> tuple[Plates, Plates]:
    """Training and validation sets. `frozen` is a backbone to cache, and its key."""
    pictures = [Pictures(plates, inputs, view) for view in augmentation.views()]
    views = [view.features(*frozen) if frozen else view for view in pictures]
    totals = torch.tensor([[plate.totals[name] for name in inputs.nutrients] for plate in plates])
    # The server's own matcher, so that a name means the same row there and here.
    find = cache(Matcher(inputs.ingredient_ids, inputs.ingredient_names).find)
    rows = ([row for row in map(find, plate.ingredients) if row is not None] for plate in plates)
    listed = torch.stack([torch.tensor(inputs.multi_hot(found)).bool() for found in rows])
    train, validation = grouped_split(plates, training.validation_share, training.seed)
    labels = {"totals": totals, "listed": listed}
    return Plates(train, views, labels), Plates(validation, views[:1], labels)


def features_of(backbone: nn.Module, batch: Batch) -> Tensor:
    return batch["features"].float() if "features" in batch else backbone(batch["pixels"])


def pmae(predicted: Tensor, totals: Tensor) -> Tensor:
    """[nutrients] The mean absolute error over the mean true value."""
    return (predicted - totals).abs().mean(0) / totals.mean(0).clamp(min=1e-3)


def plate_scores(nutrients: Sequence[str], predicted: Tensor, totals: Tensor) -> Scores:
    percent = 100 * pmae(predicted.clamp(min=0), totals)
    return {"error": percent.mean().item(), **dict(zip(nutrients, percent.tolist(), strict=True))}


def plate_checkpoint(
    recipe: Recipe, model: nn.Module, plates: Sequence[Example], inputs: PlateInputs
) -> Checkpoint:
    tensors = prefixed("model", trained_state(model))
    ranges = BackboneStep(model.get_submodule("backbone")).ranges(Pictures(plates, inputs))
    return Checkpoint(
        recipe.model_dump(mode="json"),
        halved(tensors | prefixed("ranges", ranges)),
        preprocessing=inputs.model_dump(mode="json"),
    )


@dataclass(frozen=True)
class ServedRegressor:
    """A regressor as the `Servable` of its ensemble."""

    ensemble: str
    inputs: PlateInputs
    backbone: BackboneStep
    ranges: dict[str, Tensor]
    heads: nn.Module
    head_inputs: dict[str, Tensor]
    """Those after the backbone's features."""
    head_outputs: tuple[str, ...]

    def graphs(self) -> dict[str, Graph]:
        size, pictures = self.inputs.size, self.inputs.rgb + bool(self.inputs.depth)
        pixels = torch.full((2, pictures * size, size, 3), 128, dtype=torch.uint8)
        backbone, features = self.backbone.graph({"PIXELS": pixels}, "FEATURES", self.ranges)
        heads = Graph(self.heads, {"FEATURES": features, **self.head_inputs}, self.head_outputs)
        return {f"{self.ensemble}_backbone": backbone, f"{self.ensemble}_heads": heads}

    def assets(self) -> dict[str, bytes]:
        return {FILE_NAME: self.inputs.model_dump_json().encode()}
