"""ECUSTFD (Liang and Li 2017): phone photos of one or two weighed foods beside a coin."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

import xlrd

from platewise.training.datasets.example import Example, Split
from platewise.training.datasets.folders import locate

MARKER = "density.xls"
SPELLINGS = {"qiwi": "kiwi", "fired_dough_twist": "fried dough twist"}


def read(data: Path, split: Split) -> list[Example]:
    """`train` includes the upstream `val`, which shares portions with it and so cannot validate."""
    folder = locate(data, MARKER, "ECUSTFD")
    portions: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for sheet in xlrd.open_workbook(folder / MARKER).sheets():
        for row in range(1, sheet.nrows):
            portion, food, _volume, mass_g = sheet.row_values(row)[:4]
            portions[portion][SPELLINGS.get(food, food)] += mass_g

    examples = []
    for listing in ("train", "val") if split == "train" else ("test",):
        for name in (folder / f"ImageSets/Main/{listing}.txt").read_text("utf-8").split():
            portion = re.sub(r"(?<=\d)[A-Za-z]\(.*", "", name)  # apple015S(1) is of apple015.
            foods = portions[portion]
            examples.append(
                Example(
                    name,
                    portion,
                    photo=folder / f"JPEGImages/{name}.JPG",
                    totals={"mass_g": sum(foods.values())},
                    grams={f"ecustfd:{food}": mass_g for food, mass_g in foods.items()},
                    ingredients=tuple(foods),
                )
            )
    return examples
