"""ETH Food-101 (Bossard et al. 2014): photos of 101 dishes."""

from __future__ import annotations

from pathlib import Path

from platewise.training.datasets.example import Example, Split
from platewise.training.datasets.folders import locate

MARKER = "meta/classes.txt"


def dish_name(label: str) -> str:
    return label.replace("_", " ")


def classes(data: Path) -> list[str]:
    labels = (locate(data, MARKER, "Food-101") / MARKER).read_text("utf-8").split()
    return [dish_name(label) for label in labels]


def read(data: Path, split: Split) -> list[Example]:
    folder = locate(data, MARKER, "Food-101")
    return [
        Example(name, name, photo=folder / f"images/{name}.jpg", dish=dish_name(name.split("/")[0]))
        for name in (folder / f"meta/{split}.txt").read_text("utf-8").split()
    ]
