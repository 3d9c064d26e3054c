"""A menu, from its sheet and any example photos."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from platewise import sheets
from platewise.analysis.menu import MenuReader, kinship, menu_id, present
from platewise.analysis.ranges import Spread
from platewise.analysis.sight import Sight
from platewise.contract import NUTRIENTS, Array
from platewise.errors import InputError
from platewise.foods import CALORIES, COLUMNS
from platewise.profile import Example, Menu

MAX_ITEMS = 2000
MAX_EXAMPLES = 2000
LEAST_FOR_RANGES = 20
RIDGE = 0.1
HEADINGS: sheets.Columns = {
    "name": ("name on menu", "dish", "item", "menu item", "food"),
    "photos": ("photo", "example photos", "examples", "images", "image"),
    **sheets.TOTALS,
}


@dataclass(frozen=True)
class Entry:
    row: sheets.Row
    name: str
    serving: dict[str, float]
    photos: list[Path]


def read_menu(path: Path) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for row in sheets.read(path, HEADINGS, required=["name", "calories_kcal"]):
        name = " ".join((row.text("name") or "").split())
        serving = {key: x for key in COLUMNS if (x := row.number(key)) is not None}
        if "calories_kcal" not in serving:
            raise row.error("calories_kcal", "every item needs the calories of a serving")
        for column, value in serving.items():
            if value < 0 or (value == 0 and column == "mass_g"):
                raise row.error(column, f"a serving cannot have {value:g}")
        if earlier := entries.get(menu_id(name)):
            raise row.error("name", f"{name!r} is already on row {earlier.row.line}")
        names = filter(None, map(str.strip, re.split(r"[;|\n]", row.text("photos") or "")))
        photos = [(path.parent / photo.replace("\\", "/")).resolve() for photo in names]
        entries[menu_id(name)] = Entry(row, name, serving, photos)
    if not 0 < len(entries) <= MAX_ITEMS:
        raise InputError(f"{path} has {len(entries)} items. A menu has 1 to {MAX_ITEMS}.")
    if len({photo for entry in entries.values() for photo in entry.photos}) > MAX_EXAMPLES:
        raise InputError(f"{path} names over {MAX_EXAMPLES} example photos. Keep the best.")
    return list(entries.values())


def with_examples(menu: Menu, sights: Sequence[Sight], shown: Array) -> tuple[Menu, float, float]:
    """Learn where the names mislead, by kernel ridge regression. `shown` is [photos, items].

    Also gives the calorie PMAE on these photos from the names alone, and with the other photos.
    """
    reader = MenuReader(menu)
    photos = np.array([sight.embeddings[0] for sight in sights], np.float64)
    by_name = np.array([reader.by_name(sight) for sight in sights])
    inverse = np.linalg.inv(kinship(photos, photos) + RIDGE * np.eye(len(photos)))
    corrections = inverse @ (shown - by_name)
    left_out = present(shown - corrections / np.diag(inverse)[:, None])

    per_serving = reader.table.per_unit
    spreads = {
        name: Spread.fit(left_out @ column, shown @ column)
        for name, column in zip(NUTRIENTS, per_serving.T, strict=False)
        if len(photos) >= LEAST_FOR_RANGES and not np.isnan(column).any()
    }
    examples = [
        Example(embedding=photo.round(4).tolist(), corrections=correction.round(4).tolist())
        for photo, correction in zip(photos, corrections, strict=True)
    ]
    calories = per_serving[:, CALORIES]
    before, after = (
        100 * float(np.abs((found - shown) @ calories).sum() / max((shown @ calories).sum(), 1e-9))
        for found in (by_name, left_out)
    )
    return menu.model_copy(update={"examples": examples, "spreads": spreads}), before, after
