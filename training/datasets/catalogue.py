"""The data sets by the names that recipes and `platewise evaluate` use."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from platewise.errors import InputError
from platewise.training.datasets import (
    ecustfd,
    food101,
    labelled,
    menu_match,
    not_food,
    nutrition5k,
    upmc,
)
from platewise.training.datasets.example import Example, Split
from platewise.training.datasets.folders import find

# Each with a file that marks its folder.
DATASETS: dict[str, tuple[str, Callable[[Path, Split], list[Example]]]] = {
    "folder": (labelled.MARKER, labelled.read),
    "nutrition5k-side": (nutrition5k.MARKER, partial(nutrition5k.read, view="side")),
    "nutrition5k-overhead": (nutrition5k.MARKER, partial(nutrition5k.read, view="overhead")),
    "ecustfd": (ecustfd.MARKER, ecustfd.read),
    "food101": (food101.MARKER, food101.read),
    "upmc": (upmc.MARKER, upmc.read),
    "menu-match": (menu_match.MARKER, menu_match.read),
    "not-food": (not_food.MARKER, lambda data, _split: not_food.read(data)),
}


def read(name: str, data: Path, split: Split) -> list[Example]:
    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. Choose from {', '.join(DATASETS)}.")
    _marker, reader = DATASETS[name]
    if not (examples := reader(data, split)):
        raise InputError(f"{data} holds no {split} examples of {name}.")
    return examples


def first_in(data: Path, names: Iterable[str]) -> str:
    """The first of these data sets that `data` holds."""
    for name in names:
        if name in DATASETS and find(data, DATASETS[name][0]):
            return name
    raise InputError(
        f"{data} holds no data set for this model, and no {labelled.MARKER}. "
        "docs/training.md has the layouts."
    )
