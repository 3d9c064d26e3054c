"""Photos of animals, objects and places, named as ImageNet's are. They only ever evaluate."""

from __future__ import annotations

from pathlib import Path

from platewise.training.datasets.example import Example
from platewise.training.datasets.folders import locate

MARKER = "n0*_*.[jJ][pP]*[gG]"


def read(data: Path) -> list[Example]:
    folder = locate(data, MARKER, "A folder of photos that are not food")
    photos = sorted(folder.glob("n*_*.[jJ][pP]*[gG]"))
    return [Example(photo.stem, photo.stem, photo=photo, is_food=False) for photo in photos]
