"""The table of foods: what each is called, and what a gram of it holds."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import numpy as np

from platewise.contract import EXTRA_NUTRIENTS, NUTRIENTS, Array

COLUMNS: Final = NUTRIENTS + EXTRA_NUTRIENTS
CALORIES: Final = COLUMNS.index("calories_kcal")
MASS: Final = COLUMNS.index("mass_g")
FILE_NAME: Final = "foods.json"


@dataclass(frozen=True)
class FoodTable:
    """Nutrition5k's ingredients and then USDA FNDDS, or a menu. A food is known by its row."""

    ids: list[str]
    names: list[str]
    categories: Array
    """[foods] The What We Eat in America category, or 0."""
    portions_g: Array
    """[foods] The amount that is usually eaten."""
    per_unit: Array
    """[foods, COLUMNS] in a gram, or in a serving of a menu. NaN where the source has no figure."""

    @classmethod
    def from_rows(cls, rows: list[list[Any]]) -> FoodTable:
        """Each row is an id, a name, a category, a portion, then COLUMNS with None for a gap."""
        ids, names, categories, portions_g, *columns = zip(*rows, strict=True)
        return cls(
            list(ids),
            list(names),
            np.array(categories),
            np.array(portions_g, np.float64),
            np.array(columns, np.float64).T.copy(),
        )

    @classmethod
    def read(cls, folder: Path) -> FoodTable:
        return cls.from_rows(json.loads((folder / FILE_NAME).read_bytes()))
