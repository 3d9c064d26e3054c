"""USDA's Food and Nutrient Database for Dietary Studies, from its "At A Glance" workbooks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl

from platewise.errors import InputError
from platewise.training.datasets.folders import locate

MARKER = "*FNDDS Nutrient Values.xlsx"
HEADINGS = {
    "calories_kcal": "Energy (kcal)",
    "fat_g": "Total Fat (g)",
    "carb_g": "Carbohydrate (g)",
    "protein_g": "Protein (g)",
    "fibre_g": "Fiber, total dietary (g)",
    "sugars_g": "Sugars, total (g)",
    "saturated_fat_g": "Fatty acids, total saturated (g)",
    "sodium_mg": "Sodium (mg)",
}
USUAL_PORTION = "Quantity not specified"
UNSPECIFIED = re.compile(r"\bNS as to\b|\bNFS\b")
TRAILS = re.compile(r"^(on|in|no|not|and|or|as|for|including|excluding)\b|\b(with|without|from)\b")
# Clauses about what a photo cannot show.
UNSEEN = re.compile(
    r"(from|made with|made from|prepared|cooked with|no|not|including|excluding|as ingredient)\b"
    r"|.*\b(fat|lowfat|nonfat|sodium|sugar free|diet|light|decaffeinated|eaten|lunch|restaurant"
    r"|fast food|recipe|ready-to-\w+|unsalted|salted|(un)?sweetened|regular|gluten.free|frozen"
    r"|canned|fresh|raw|lean|calcium|reconstituted)\b"
)
# Variants that nobody should be taken to have eaten unless they say so.
SPECIAL = re.compile(
    r"gluten.free|school|\bdiet\b|reduced|\blow (fat|sodium|calorie)|(fat|sugar) free|, light\b"
    r"|imitation|substitute|topping from|table fat|as ingredient|for use (on|with)|dry mix",
    re.IGNORECASE,
)
PRESERVED = re.compile(r"canned|frozen|instant|\bmix\b", re.IGNORECASE)


@dataclass(frozen=True)
class Food:
    code: int
    description: str
    category: int
    portion_g: float | None
    per_gram: dict[str, float]

    @property
    def name(self) -> str:
        """The description as it is spoken: "Crisp, apple" is "apple crisp"."""
        return spoken(self._clauses())

    @property
    def look(self) -> str:
        """The name without what cannot be seen. Foods that look alike share it."""
        head, *rest = self._clauses()
        return spoken([head, *(clause for clause in rest if not UNSEEN.match(clause))])

    @property
    def is_special(self) -> bool:
        return bool(SPECIAL.search(self.description))

    @property
    def plainness(self) -> tuple[bool, bool, int, int]:
        """Sorts first the food that a short name most likely means."""
        return self.is_special, bool(PRESERVED.search(self.description)), len(self.name), self.code

    def _clauses(self) -> list[str]:
        clauses = [c.strip() for c in re.split(r"[,;]", self.description)]
        return [clauses[0].lower(), *(c.lower() for c in clauses[1:] if not UNSPECIFIED.search(c))]


def spoken(clauses: list[str]) -> str:
    """Adjectives go before the noun, nearest first, until a clause that has to follow it."""
    head, *rest = clauses
    is_list = any(clause.startswith(("and ", "or ")) for clause in rest[:3])
    while rest and not is_list and not TRAILS.search(rest[0]) and len(rest[0].split()) < 4:
        head = f"{rest.pop(0)} {head}"
    return " ".join(" ".join([head, *rest]).split())


def read(data: Path) -> list[Food]:
    folder = locate(data, MARKER, "FNDDS")
    portions = {
        row["Food code"]: row["Portion weight (g)"]
        for row in _rows(folder, "Portions and Weights")
        if row["Portion description"] == USUAL_PORTION
    }
    return [
        Food(
            code=row["Food code"],
            description=row["Main food description"],
            category=row["WWEIA Category number"],
            portion_g=portions.get(row["Food code"]) or None,
            per_gram={"mass_g": 1.0} | {key: row[title] / 100 for key, title in HEADINGS.items()},
        )
        for row in _rows(folder, "Nutrient Values")
    ]


def _rows(folder: Path, workbook: str) -> Iterator[dict[str, Any]]:
    path = next(folder.glob(f"*{workbook}.xlsx"), None)
    if path is None:
        raise InputError(f"{folder} lacks FNDDS's workbook '… {workbook}.xlsx'.")
    sheet = openpyxl.load_workbook(path, read_only=True).worksheets[0]
    rows = sheet.iter_rows(min_row=2, values_only=True)  # The first row is a title.
    headings = [" ".join(str(heading).split()) for heading in next(rows)]
    return (dict(zip(headings, row, strict=False)) for row in rows if row[0])
