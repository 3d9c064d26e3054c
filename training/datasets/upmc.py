"""UPMC Food-101 (Wang et al. 2015): the titles of recipe pages, and their images where present."""

from __future__ import annotations

import csv
import html
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from platewise.training.datasets.example import Example, Split
from platewise.training.datasets.folders import locate
from platewise.training.datasets.food101 import dish_name

MARKER = "texts/train_titles.csv or train_titles.csv"


def read(data: Path, split: Split) -> list[Example]:
    """Examples with one title share a group, as the same page recurs under several images."""
    folder = locate(data, MARKER, "UPMC Food-101")
    texts = folder / "texts" if (folder / "texts").is_dir() else folder
    examples = []
    with (texts / f"{split}_titles.csv").open(encoding="utf-8", newline="") as lines:
        for image, title, label in filter(None, csv.reader(lines)):
            caption = " ".join(html.unescape(title).split())
            photo = folder / "images" / split / label / image
            if caption:
                examples.append(
                    Example(
                        image,
                        caption.casefold(),
                        photo=photo if photo.is_file() else None,
                        dish=dish_name(label),
                        caption=caption,
                    )
                )
    return examples


def names_its_dish(example: Example) -> bool:
    return (example.dish or "") in (example.caption or "").casefold()


def pair_by_dish(
    photos: Sequence[Example], titles: Sequence[Example], *, wrong: bool = False
) -> list[Example]:
    """Give each photo a title of its dish, or of another if `wrong`. These pairs are synthetic."""
    random = Random(0)
    captions: dict[str | None, list[str | None]] = defaultdict(list)
    for title in titles:
        captions[title.dish].append(title.caption)
    pairs = []
    for photo in photos:
        dishes = [dish for dish in captions if (dish != photo.dish) == wrong]
        if dishes:
            pairs.append(replace(photo, caption=random.choice(captions[random.choice(dishes)])))
    return pairs
