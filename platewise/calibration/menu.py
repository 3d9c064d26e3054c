"""A menu, from its sheet and any example photos."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from platewise import sheets
from platewise.analysis.menu import SHARPNESS, MenuReader, chances, items_found, menu_id, queries
from platewise.analysis.ranges import Spread
from platewise.analysis.sight import Sight
from platewise.contract import NUTRIENTS, Array
from platewise.errors import InputError
from platewise.foods import CALORIES, COLUMNS
from platewise.profile import Menu

MAX_ITEMS = 2000
MAX_EXAMPLES = 2000
LEAST_FOR_RANGES = 20
DECAY = 0.03
FOLDS = 5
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
    """Move each item's embedding toward its photos. `shown` is [photos, items].

    Also gives the calorie PMAE on these photos from the names alone, and when the examples are of
    other meals. Photos of the same meal would only show that it can be memorised.
    """
    reader = MenuReader(menu)
    regions = np.array([queries(sight) for sight in sights], np.float64)
    grams = np.array([sight.region_grams.sum(1) for sight in sights], np.float64)
    _, one_each, meal = np.unique(shown, axis=0, return_index=True, return_inverse=True)
    meal = meal.ravel()
    wanted = shown / (shown.sum(1) * np.bincount(meal)[meal])[:, None]

    def servings(photos: Array, looks: Array) -> Array:
        found = map(items_found, grams[photos], chances(regions[photos], looks))
        return np.array([sum(mixture for _, mixture in items) for items in found])

    def learnt(photos: Array) -> Array:
        return _moved(reader.looks, regions[photos], grams[photos], wanted[photos])

    every, held_out = np.arange(len(shown)), np.zeros_like(shown)
    for fold in np.unique(meal % FOLDS):
        held = meal % FOLDS == fold
        held_out[held] = servings(held, learnt(~held))

    spreads = {
        name: Spread.fit(held_out[one_each] @ column, shown[one_each] @ column)
        for name, column in zip(NUTRIENTS, reader.table.per_unit.T, strict=False)
        if len(one_each) >= LEAST_FOR_RANGES and not np.isnan(column).any()
    }
    items = [
        item.model_copy(update={"embedding": look.round(4).tolist()})
        for item, look in zip(menu.items, learnt(every), strict=True)
    ]
    calories = reader.table.per_unit[:, CALORIES]
    before, after = (
        100 * float(np.abs((found - shown) @ calories).sum() / max((shown @ calories).sum(), 1e-9))
        for found in (servings(every, reader.looks), held_out)
    )
    return menu.model_copy(update={"items": items, "spreads": spreads}), before, after


def _moved(looks: Array, regions: Array, grams: Array, wanted: Array) -> Array:
    """The looks under which each photo's grams best divide among the items that it shows."""
    shares = (grams / grams.sum(1, keepdims=True))[..., None]

    def loss_and_slope(flat: Array) -> tuple[float, Array]:
        change = flat.reshape(looks.shape)
        likely = chances(regions, looks + change / SHARPNESS)
        found = (shares * likely).sum(1) + 1e-6
        credit = shares * likely * (wanted / found)[:, None]
        slope = np.tensordot(likely * credit.sum(2, keepdims=True) - credit, regions, ([0, 1],) * 2)
        loss = DECAY * flat @ flat - (wanted * np.log(found)).sum()
        return loss, slope.ravel() / SHARPNESS + 2 * DECAY * flat

    start = np.zeros(looks.size)
    best = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options={"maxiter": 30})
    return np.asarray(looks + best.x.reshape(looks.shape) / SHARPNESS)
