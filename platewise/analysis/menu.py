"""Which of a menu's items are on the plate."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from platewise.analysis.plating import same_foods
from platewise.analysis.servings import Serving
from platewise.analysis.sight import Sight
from platewise.contract import Array
from platewise.foods import COLUMNS, FoodTable
from platewise.ingredients import Matcher
from platewise.profile import Menu

# These four were chosen on Menu-Match's calibration half.
SHARPNESS = 60.0
SAME_ITEM = 0.25
LEAST_SHARE = 0.1
PRESENT = 0.4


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
        self.names = np.array([item.embedding for item in menu.items], np.float32)
        self.photos = np.array([example.embedding for example in menu.examples], np.float32)
        self.corrections = np.array([example.corrections for example in menu.examples])

    def servings(self, sight: Sight, listed: Sequence[int] = ()) -> list[Serving]:
        """One serving of each item that is found, or of each that is `listed`."""
        where, chances = sight.region_grams, self._chances(sight)
        if not listed and len(self.photos):
            corrected = kinship(sight.embeddings[0], self.photos) @ self.corrections
            listed = present(self.by_name(sight) + corrected).nonzero()[0].tolist()
        if listed:
            return [
                Serving.mixed(self.table, np.array([row]), np.ones(1), chances[:, row] @ where)
                for row in listed
            ]
        return [
            Serving.mixed(self.table, np.arange(len(self.names)), mixture, where[regions].sum(0))
            for regions, mixture in self._items(sight)
        ]

    def by_name(self, sight: Sight) -> Array:
        """[items] How many servings of each the names alone suggest."""
        servings: Array = np.sum([mixture for _, mixture in self._items(sight)], axis=0)
        return servings

    def _chances(self, sight: Sight) -> Array:
        logits = SHARPNESS * (sight.embeddings[1:] + sight.embeddings[0]) @ self.names.T
        odds: Array = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))

    def _items(self, sight: Sight) -> list[tuple[list[int], Array]]:
        grams, chances = sight.region_grams.sum(1) + 1e-9, self._chances(sight)
        likeness = np.minimum(chances[:, None], chances).sum(-1)
        items = []
        for regions in same_foods(grams, likeness, SAME_ITEM, LEAST_SHARE):
            mixture = grams[regions] @ chances[regions]
            # A remote candidate with a gap in its row must not cost the answer that nutrient.
            mixture[mixture < 0.02 * mixture.max()] = 0
            items.append((regions, mixture / mixture.sum()))
        return items


def kinship(photos: Array, examples: Array) -> Array:
    """The kernel by which an example photo corrects the names' verdict on photos like it."""
    return np.asarray(np.exp(5 * (photos @ examples.T - 1)))


def present(servings: Array) -> Array:
    return np.asarray((servings > PRESENT) | (servings == servings.max(-1, keepdims=True)))


def menu_id(name: str) -> str:
    return "menu:" + "-".join(re.findall(r"[^\W_]+", name.casefold()))
