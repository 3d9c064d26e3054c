"""PlateNet's recipe."""

from __future__ import annotations

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from platewise.training import recipe
from platewise.training.datasets.nutrition5k import View
from platewise.training.recipe import Settings, Share


class Backbone(Settings):
    name: str = "google/siglip2-base-patch16-224"
    pixels: PositiveInt = 224
    merges: tuple[tuple[NonNegativeInt, PositiveInt], ...] = ((4, 156), (5, 128), (7, 100), (9, 80))
    """Pairs of a layer's index and the number of tokens that leave it."""
    colour_blur: NonNegativeFloat = 0.0
    """In pixels."""


class Distillation(Settings):
    steps: NonNegativeInt = 0
    """At 0 the tower has no adapters."""
    batch_size: PositiveInt = 4
    rank: PositiveInt = 8
    learning_rate: PositiveFloat = 5e-4
    steadiness: NonNegativeFloat = 1.5
    """The weight of two copies' agreement, against 1 for their agreement with the teacher."""
    strange_share: Share = 0.0
    """Photos made unlike food. Without them, a tower with much to learn sees food everywhere."""


class HeadSizes(Settings):
    width: PositiveInt = 256
    dropout: Share = 0.1


class Data(Settings):
    cameras: tuple[View, ...] = Field(default=("side", "overhead"), min_length=1)
    frames_per_dish: PositiveInt = 4
    """Of each dish's side videos. The features of one view of a frame take half a megabyte."""
    same_camera_views: PositiveInt = 4
    free_hand_views: PositiveInt = 2
    photos_per_dish: PositiveInt = 30
    """Of each class of Food-101."""
    titles_per_dish: PositiveInt = 24


class Recipe(recipe.Recipe):
    backbone: Backbone = Backbone()
    distillation: Distillation = Distillation()
    heads: HeadSizes = HeadSizes()
    data: Data = Data()
