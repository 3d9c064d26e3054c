"""Which of a menu's items are on the plate."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from platewise.analysis.plating import overlap, portions_of, same_foods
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
# Regions whose chances overlap this much are wholly one serving. Below it they count for more.
ONE_SERVING = 0.87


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
        """The items that are found, or one serving of each that is `listed`."""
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
    """For each food on the plate, its regions and its expected servings of each item."""
    likeness, found = overlap(likely), []
    portions = portions_of(grams, np.minimum(1, likeness / ONE_SERVING))
    for regions in same_foods(grams, likeness, SAME_ITEM, LEAST_SHARE):
        mixture = portions[regions] @ likely[regions]
        # A remote candidate with a gap in its row must not cost the answer that nutrient.
        mixture[mixture < 0.02 * mixture.max()] = 0
        found.append((regions, mixture * portions[regions].sum() / mixture.sum()))
    return found


def menu_id(name: str) -> str:
    return "menu:" + "-".join(re.findall(r"[^\W_]+", name.casefold()))
