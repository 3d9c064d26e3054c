"""A user's own folder of photos, described by the `labels.csv` in it."""

from __future__ import annotations

import unicodedata
from pathlib import Path

from platewise import sheets
from platewise.contract import NUTRIENTS
from platewise.ingredients import AMOUNT, SEPARATOR
from platewise.training.datasets.example import Example, Split
from platewise.training.datasets.folders import locate

MARKER = "labels.csv"
COLUMNS: sheets.Columns = {
    **sheets.PHOTO,
    **{nutrient: sheets.TOTALS[nutrient] for nutrient in NUTRIENTS},
    "depth": ("depth map",),
    "ingredients": (),
    "dish": ("class", "label"),
    "caption": ("title",),
    "group": ("plate",),
    "split": (),
}


def read(data: Path, split: Split) -> list[Example]:
    """A file that marks no row's split is all of whichever split is asked for."""
    rows = sheets.read(locate(data, MARKER, "Your data set") / MARKER, COLUMNS, required=["photo"])
    examples = [_example(row) for row in rows]
    if not any(row.text("split") for row in rows):
        return examples
    splits: dict[str, str] = {}
    for row, example in zip(rows, examples, strict=True):
        marked = (row.text("split") or "").casefold()
        if marked not in ("train", "test"):
            raise row.error("split", "write train or test")
        if splits.setdefault(example.group, marked) != marked:
            raise row.error("split", f"{example.group!r} is in both train and test")
    return [example for example in examples if splits[example.group] == split]


def _example(row: sheets.Row) -> Example:
    for column in ("photo", "depth"):
        if (file := row.path(column)) and not file.is_file():
            raise row.error(column, f"there is no file {file}")
    totals = {name: value for name in NUTRIENTS if (value := row.number(name)) is not None}
    for name, value in totals.items():
        if value < 0:
            raise row.error(name, "it cannot be negative")
    listed = unicodedata.normalize("NFKC", row.text("ingredients") or "").casefold()
    listed = SEPARATOR.sub(r"\1;", AMOUNT.sub(" ", listed))
    names = (" ".join(name.strip(" ()").split()) for name in listed.split(";"))
    name = row.text("photo") or ""
    return Example(
        name,
        (row.text("group") or name).casefold(),
        photo=row.path("photo"),
        depth=row.path("depth"),
        totals=totals,
        ingredients=tuple(filter(None, names)),
        dish=(row.text("dish") or "").casefold() or None,
        caption=row.text("caption"),
    )
