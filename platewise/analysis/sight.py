"""What PlateNet's heads make of one photo."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from platewise.contract import Array, Tensors


@dataclass(frozen=True)
class Sight:
    """Each field is the output of `analyze_heads` that has its name in capitals."""

    grams: Array
    """[patches, trained ingredients], were the photo from the side camera."""
    listed_grams: Array
    """[patches, MAX_INGREDIENTS] The same, over the user's list alone."""
    free_scale: Array
    """[1] The factor on those grams when no camera is named."""
    familiarity: Array
    """[1] From 0 to 1: how much the photo is like the weighed ones that taught that factor."""
    regions: Array
    """[regions, patches] How far each patch belongs to each region."""
    embeddings: Array
    """[1 + regions, width] The photo and its regions, in the space of the text tower."""
    likely: Array
    """[regions, candidates] Rows of the food table."""
    likelihood: Array
    """[regions, candidates]"""
    listed_likelihood: Array
    """[regions, MAX_INGREDIENTS]"""
    dishes: Array
    """[dishes] Probabilities."""
    foodness: Array
    """[1] Above zero for food."""

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(field.name.upper() for field in fields(cls))

    @classmethod
    def of(cls, tensors: Tensors) -> Sight:
        return cls(*(tensors[name] for name in cls.names()))

    @cached_property
    def patch_grams(self) -> Array:
        grams: Array = self.grams.sum(1)
        return grams

    @cached_property
    def region_grams(self) -> Array:
        """[regions, patches]"""
        grams: Array = self.regions * np.maximum(self.patch_grams, 1e-6)
        return grams
