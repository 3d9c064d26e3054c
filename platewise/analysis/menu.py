"""Which of a menu's items are on the plate."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from platewise.analysis.plating import overlap, same_foods
from platewise.analysis.servings import Serving
from platewise.analysis.sight import Sight
from platewise.contract import Array
from platewise.foods import COLUMNS, FoodTable
from platewise.ingredients import Matcher
from platewise.profile import Menu

# These were chosen on Menu-Match's calibration half, each distinct meal counting once.
SHARPNESS = 60.0
SAME_ITEM = 0.35
LEAST_SHARE = 0.1


class MenuReader:
    def __init__(self, menu: Menu) -> None:
        self.spreads = menu.spreads
        self.table = FoodTable.from_rows(
            [
                [menu_id(item.name), item.name, row, item.serving.get("mass_g")]
                + [item.serving.get(column) for column in COLUMNS]
                for row, item in enumerate(menu.items)
            ]
        )
        self.matcher = Matcher(self.table.ids, self.table.names)
        self.looks = np.array([item.embedding for item in menu.items], np.float32)

    def servings(self, sight: Sight, listed: Sequence[int] = ()) -> list[Serving]:
        """One serving of each item that is found, or of each that is `listed`."""
        where, likely = sight.region_grams, chances(queries(sight), self.looks)
        if listed:
            return [
                Serving.mixed(self.table, np.array([row]), np.ones(1), likely[:, row] @ where)
                for row in listed
            ]
        rows = np.arange(len(self.looks))
        return [
            Serving.mixed(self.table, rows, mixture, where[regions].sum(0))
            for regions, mixture in items_found(where.sum(1), likely)
        ]


def queries(sight: Sight) -> Array:
    """[regions, width] Each region, seen in the light of the whole photo."""
    return np.asarray(SHARPNESS * (sight.embeddings[1:] + sight.embeddings[0]))


def chances(regions: Array, looks: Array) -> Array:
    """[..., regions, items]"""
    logits = regions @ looks.T
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def items_found(grams: Array, likely: Array) -> list[tuple[list[int], Array]]:
    """For each serving on the plate, its regions and its chances of being each item."""
    found = []
    for regions in same_foods(grams, overlap(likely), SAME_ITEM, LEAST_SHARE):
        mixture = (grams[regions] + 1e-9) @ likely[regions]
        # A remote candidate with a gap in its row must not cost the answer that nutrient.
        mixture[mixture < 0.02 * mixture.max()] = 0
        found.append((regions, mixture / mixture.sum()))
    return found


def menu_id(name: str) -> str:
    return "menu:" + "-".join(re.findall(r"[^\W_]+", name.casefold()))
