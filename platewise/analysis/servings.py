"""A food on the plate, and the arithmetic of a plateful of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from platewise.contract import Array
from platewise.errors import InputError
from platewise.foods import COLUMNS, MASS, FoodTable


@dataclass(frozen=True)
class Serving:
    """One food. Where the photo leaves its identity in doubt, it is a mixture of what it may be."""

    rows: Array
    """Rows of a food table, the likeliest first."""
    shares: Array
    """How likely each is. They sum to 1."""
    amounts: Array
    """[COLUMNS], NaN where unknown."""
    where: Array
    """[patches], summing to 1."""
    weighed: bool = False
    """Whether the user gave its grams."""

    @classmethod
    def mixed(cls, table: FoodTable, rows: Array, units: Array, where: Array) -> Serving:
        """`units` of each of `rows`, which may repeat."""
        distinct, position = np.unique(rows, return_inverse=True)
        summed = np.bincount(position.ravel(), units.ravel().astype(np.float64))
        order = np.argsort(-summed, kind="stable")[: max(1, np.count_nonzero(summed))]
        rows, summed = distinct[order], np.maximum(summed[order], 1e-9)
        where = where + 1e-9
        return cls(rows, summed / summed.sum(), summed @ table.per_unit[rows], where / where.sum())

    def times(self, factor: float) -> Serving:
        return replace(self, amounts=self.amounts * factor)

    def weighing(self, mass_g: float) -> Serving:
        return replace(self.times(mass_g / self.amounts[MASS]), weighed=True)


def totals(servings: Sequence[Serving]) -> Array:
    return sum((serving.amounts for serving in servings), np.zeros(len(COLUMNS)))


def weighing(servings: Sequence[Serving], weight_g: float) -> list[Serving]:
    """Scale the foods that have no grams of their own, so that the plate weighs `weight_g`."""
    given_g = totals([serving for serving in servings if serving.weighed])[MASS]
    guessed_g = totals([serving for serving in servings if not serving.weighed])[MASS]
    if guessed_g == 0 and abs(given_g - weight_g) <= max(0.5, 0.005 * weight_g):
        return list(servings)
    if guessed_g == 0 or given_g >= weight_g:
        raise InputError(
            f"The ingredients' grams add up to {given_g:g}, which does not fit the weight of "
            f"{weight_g:g} g. Correct one of them, or leave the weight out."
        )
    factor = (weight_g - given_g) / guessed_g
    return [serving if serving.weighed else serving.times(factor) for serving in servings]
