"""Menu-Match (Beijbom et al. 2015): phone photos of restaurant meals, with menu calories.

It states no terms, so it calibrates and evaluates, and no weights are trained on it.
"""

from __future__ import annotations

import csv
from pathlib import Path

from platewise import sheets
from platewise.training.datasets.example import Example, Split
from platewise.training.datasets.folders import locate

MARKER = "items_info.txt"


def read(data: Path, split: Split) -> list[Example]:
    """`train` is the calibration half. A group is a restaurant."""
    folder = locate(data, MARKER, "Menu-Match")
    rows = csv.DictReader((folder / "calories.csv").read_text("utf-8").splitlines())
    return [
        Example(
            row["image"],
            row["restaurant"],
            photo=folder / "images" / row["image"],
            totals={"calories_kcal": float(row["kcal"])},
            ingredients=tuple(row["items"].split(";")),
        )
        for row in rows
        if (row["split"] == "test") == (split == "test")
    ]


def menu(data: Path) -> dict[str, float]:
    """The calories of a serving, by each item's name on the menu."""
    rows = sheets.read(
        locate(data, MARKER, "Menu-Match") / MARKER, {"name": ("name on menu",), **sheets.TOTALS}
    )
    return {row.text("name") or "": row.number("calories_kcal") or 0.0 for row in rows}
