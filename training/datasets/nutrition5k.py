"""Nutrition5k (Thames et al. 2021): weighed cafeteria plates, from the side and from above."""

from __future__ import annotations

import csv
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from platewise.contract import NUTRIENTS
from platewise.training.cache import cache_entry, fingerprint
from platewise.training.datasets.example import Example, Split
from platewise.training.datasets.folders import locate
from platewise.training.datasets.video import sampled_frames

View = Literal["side", "overhead"]

MARKER = "metadata/dish_metadata_cafe1.csv"
DEPTH_UNITS_PER_M = 10_000
FRAME_STEP = 5
# A plate is scanned again as each item is added. Past this gap, nine scans in ten start a new one.
SAME_PLATE_S = 120
# The heaviest believable plate is 1,102 g and the richest 1,324 kcal. The next are twice that.
MAX_MASS_G = 2000
MAX_CALORIES_KCAL = 2000


@dataclass(frozen=True)
class Ingredient:
    id: str
    name: str
    per_gram: tuple[float, ...]
    """In the order of `NUTRIENTS`, so mass is 1."""


def ingredients(data: Path) -> list[Ingredient]:
    table = _folder(data) / "metadata/ingredients_metadata.csv"
    _header, *rows = csv.reader(table.read_text("utf-8").splitlines())
    return [
        Ingredient(_id(number), name.strip(), (float(kcal), 1.0, *map(float, macronutrients)))
        for name, number, kcal, *macronutrients in rows
    ]


def read(data: Path, split: Split, view: View = "side") -> list[Example]:
    """One example for each photo of the official split. Only training drops impossible labels."""
    folder = _folder(data)
    dishes = _dishes(folder)
    listing = folder / f"dish_ids/splits/{'rgb' if view == 'side' else 'depth'}_{split}_ids.txt"
    examples = []
    for dish_id in sorted(set(listing.read_text("utf-8").split()) & dishes.keys()):
        dish = replace(dishes[dish_id], camera=f"nutrition5k-{view}")
        if split == "train" and not _possible(dish):
            continue
        if view == "side":
            photos = _side_frames(folder / "imagery/side_angles" / dish_id)
            examples += [replace(dish, photo=photo) for photo in photos]
        else:
            scan = folder / "imagery/realsense_overhead" / dish_id
            if photo := min(scan.glob("rgb.*"), default=None):
                examples.append(replace(dish, photo=photo, depth=_depth(scan / "depth_raw.png")))
    return examples


def _folder(data: Path) -> Path:
    return locate(data, MARKER, "Nutrition5k")


def _id(number: str) -> str:
    return f"nutrition5k:{int(number.removeprefix('ingr_'))}"


def _dishes(folder: Path) -> dict[str, Example]:
    rows = sorted(
        row
        for table in folder.glob("metadata/dish_metadata_cafe*.csv")
        for row in csv.reader(table.read_text("utf-8").splitlines())
        if row
    )
    dishes, group, last_scan_s = {}, "", 0
    for dish_id, *fields in rows:
        scan_s = int(dish_id.removeprefix("dish_"))
        if scan_s - last_scan_s >= SAME_PLATE_S:
            group = dish_id
        last_scan_s = scan_s
        dishes[dish_id] = _dish(dish_id, group, fields)
    return dishes


def _dish(dish_id: str, group: str, fields: list[str]) -> Example:
    """`fields` are five totals, then id, name, grams, kcal, fat, carb and protein for each item."""
    totals = [float(value) for value in fields[:5]]
    items = [fields[start : start + 7] for start in range(5, len(fields), 7)]
    if totals[0] == 0:  # Cafe 2 states only the mass.
        kcal, *macronutrients = (sum(float(item[at]) for item in items) for at in range(3, 7))
        totals = [kcal, totals[1], *macronutrients]
    grams: dict[str, float] = defaultdict(float)
    for number, _name, weight, *_ in items:
        grams[_id(number)] += float(weight)
    return Example(
        dish_id,
        group,
        totals=dict(zip(NUTRIENTS, totals, strict=True)),
        grams=dict(grams),
        ingredients=tuple(dict.fromkeys(item[1].strip() for item in items)),
    )


def _possible(dish: Example) -> bool:
    return dish.totals["mass_g"] <= MAX_MASS_G and dish.totals["calories_kcal"] <= MAX_CALORIES_KCAL


def _side_frames(dish: Path) -> list[Path]:
    if videos := sorted(dish.glob("camera_*.h264")):
        return [frame for video in videos for frame in sampled_frames(video, FRAME_STEP)]
    return sorted(dish.glob("frames*/*.jp*g"))


def _depth(path: Path) -> Path | None:
    """The map in the data set's stated units. One in millimetres is replaced by a scaled copy."""
    if not path.is_file() or path.stat().st_size == 0:
        return None
    with Image.open(path) as image:
        readings = np.asarray(image)
    if np.percentile(readings, 75) >= DEPTH_UNITS_PER_M / 10:  # The table is 36 cm away.
        return path
    scaled = np.minimum(readings * (DEPTH_UNITS_PER_M / 1000), 65535).astype(np.uint16)
    copy = cache_entry(
        "depth", fingerprint([path]), lambda into: Image.fromarray(scaled).save(into / path.name)
    )
    return copy / path.name
