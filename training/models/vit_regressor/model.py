"""The ViT regressor and its CNN baselines."""

from __future__ import annotations

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from platewise.errors import InputError
from platewise.training import recipe
from platewise.training.encoders import ImageBackbone, ImageEncoder
from platewise.training.mlp import mlp
from platewise.training.plates import PlateData, features_of
from platewise.training.recipe import Settings, Share
from platewise.training.task import Batch

Pooling = Literal["class_token", "class_token_and_mean", "window"]


class HeadSettings(Settings):
    pooling: Pooling = "class_token"
    """`window` is the CNNs' 3×3 average with stride 2."""
    kind: Literal["linear", "multi_task"] = "linear"
    """Section 4.2 gives the ViT the first, and section 3.3 gives every model the second."""
    width: PositiveInt = 4096
    batch_norm: bool = True
    dropout: Share = 0
    loss: Literal["mse", "l1"] = "mse"
    relative_loss: bool = False
    """Measure each error against its nutrient's mean, or calories and mass drown the rest."""


class Recipe(recipe.Recipe):
    data: PlateData
    backbone: ImageBackbone
    head: HeadSettings = HeadSettings()


class PooledEncoder(nn.Module):
    """`uint8` [batch, size, size, 3] to [batch, width]."""

    def __init__(self, backbone: ImageBackbone, pooling: Pooling) -> None:
        super().__init__()
        self.encoder, self.pooling = ImageEncoder(backbone), pooling
        self.width = self(self.encoder.blank()).shape[1]

    def forward(self, pixels: Tensor) -> Tensor:
        maps, class_tokens = self.encoder(pixels)
        if self.pooling == "window":
            return torch.cat([F.avg_pool2d(level, 3, 2).flatten(1) for level in maps], 1)
        if not class_tokens:
            raise InputError("This backbone has no class token. Set head.pooling=window.")
        means = [level.mean((2, 3)) for level in maps] if self.pooling != "class_token" else []
        return torch.cat([*class_tokens, *means], 1)


class Head(nn.Module):
    """[batch, features] to the totals, [batch, nutrients]."""

    mean_totals: Tensor

    def __init__(self, features: int, nutrients: tuple[str, ...], settings: HeadSettings) -> None:
        super().__init__()
        self.norm: nn.Module = nn.BatchNorm1d(features) if settings.batch_norm else nn.Identity()
        self.dropout = nn.Dropout(settings.dropout)
        width = settings.width
        if settings.kind == "linear":
            self.layers = mlp(features, len(nutrients))
        else:
            self.layers = mlp(features, width, width).extend([nn.ReLU(), Tasks(width, nutrients)])
        self.register_buffer("mean_totals", torch.ones(len(nutrients)))

    def forward(self, features: Tensor) -> Tensor:
        # The layers say how a plate differs from the mean one, in units of that mean.
        change: Tensor = self.layers(self.dropout(self.norm(features)))
        return (1 + change) * self.mean_totals


class Tasks(nn.Module):
    """Section 3.3: a branch for calories, one for mass, and one for the macronutrients."""

    def __init__(self, width: int, nutrients: tuple[str, ...]) -> None:
        super().__init__()
        sizes = task_sizes(nutrients)
        self.branches = nn.ModuleList(mlp(width, width, size) for size in sizes)

    def forward(self, shared: Tensor) -> Tensor:
        return torch.cat([branch(shared) for branch in self.branches], 1)


def task_sizes(nutrients: tuple[str, ...]) -> list[int]:
    alone = sum(name in ("calories_kcal", "mass_g") for name in nutrients)
    return [size for size in [1] * alone + [len(nutrients) - alone] if size]


class Regressor(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.settings, self.tasks = recipe.head, task_sizes(recipe.data.nutrients)
        self.backbone = PooledEncoder(recipe.backbone, recipe.head.pooling)
        self.heads = Head(self.backbone.width, recipe.data.nutrients, recipe.head)

    def forward(self, batch: Batch) -> Batch:
        return {"predicted": self.heads(features_of(self.backbone, batch))}

    def loss(self, outputs: Batch, batch: Batch) -> Tensor:
        """Equations 1 to 3: the sum over the tasks of each one's mean error."""
        errors = outputs["predicted"] - batch["totals"]
        if self.settings.relative_loss:
            errors = errors / self.heads.mean_totals
        errors = errors.square() if self.settings.loss == "mse" else errors.abs()
        return torch.stack([task.mean() for task in errors.split(self.tasks, 1)]).sum()
