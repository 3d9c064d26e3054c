"""The classifier's recipe, and the whole network that one describes."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from torch import nn

from platewise.training import recipe
from platewise.training.encoders import ImageBackbone, TextBackbone, TextEncoder
from platewise.training.models.dynamic_fusion.model import Heads, PhotoEncoder, Sizes
from platewise.training.task import Batch
from platewise.training.views import Augmentation


class Data(Augmentation):
    dataset: Literal["upmc", "food101+upmc", "folder"]
    """`food101+upmc` pairs ETH's photos with UPMC's titles by dish. Those pairs are synthetic."""
    dishes: Literal["all", "food25", "poor", "average", "best"] = "all"
    strata_from: Path | None = None
    """A run on all dishes, whose photo precision ranks them as poor, average or best (4.3)."""


class Recipe(recipe.Recipe):
    data: Data
    photo: ImageBackbone
    caption: TextBackbone
    heads: Sizes = Sizes()
    adapt_from: Path | None = None
    """A run to start from, in all but its classifiers (4.4)."""


class Classifier(nn.Module):
    def __init__(self, recipe: Recipe, dishes: int) -> None:
        super().__init__()
        self.photo = PhotoEncoder(recipe.photo, recipe.heads)
        self.caption = TextEncoder(recipe.caption)
        self.heads = Heads(self.photo.width, self.caption.width, dishes, recipe.heads)

    def forward(self, batch: Batch) -> Batch:
        places = batch["places"].float() if "places" in batch else self.photo(batch["pixels"])
        words = batch["words"].float() if "words" in batch else self.caption(batch["tokens"])
        logits: Batch = self.heads(places, words, batch["tokens"])
        return logits
