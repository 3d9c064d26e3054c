"""The pairs of a photo and a caption that the classifier trains on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import Dataset

from platewise.errors import InputError
from platewise.training.checkpoint import Checkpoint
from platewise.training.datasets import catalogue
from platewise.training.datasets.example import Example
from platewise.training.datasets.splits import grouped_split
from platewise.training.models.dynamic_fusion.network import Data
from platewise.training.recipe import Training
from platewise.training.task import Batch
from platewise.training.views import Photos

# Table 5 puts 15, 54 and 32 of the 101 dishes in these.
STRATA = {"poor": (0, 15 / 101), "average": (15 / 101, 69 / 101), "best": (69 / 101, 1)}

Partners = list[tuple[int, list[int]]]
"""Each caption's row, and the rows of the photos that may go with it."""


def read(settings: Data, data: Path) -> tuple[list[Example], list[Example], list[str]]:
    """The photos, the captions and the dishes. With real pairs, the first two are equal."""
    *of_photos, of_captions = settings.dataset.split("+")
    captions = catalogue.read(of_captions, data, "train")
    photos = catalogue.read(of_photos[0], data, "train") if of_photos else captions
    if not of_photos:
        photos = captions = [row for row in captions if row.photo and row.caption and row.dish]
    known = {row.dish for row in photos if row.dish} & {row.dish for row in captions if row.dish}
    dishes = choose_dishes(sorted(known), settings.dishes, settings.strata_from)
    if len(dishes) < 2:
        raise InputError(
            f"{settings.dataset} needs examples with a photo, a caption and a dish, of two dishes "
            "or more. With UPMC's titles alone, use data.dataset=food101+upmc."
        )
    return (
        [row for row in photos if row.dish in dishes],
        [row for row in captions if row.dish in dishes],
        dishes,
    )


def choose_dishes(dishes: list[str], subset: str, strata_from: Path | None) -> list[str]:
    if subset not in STRATA:
        return dishes[:25] if subset == "food25" else dishes
    if strata_from is None:
        raise InputError(f"To find the {subset} dishes, set data.strata_from to a run on them all.")
    vocabulary = Checkpoint.read(strata_from).vocabulary
    if "photo_precision" not in vocabulary:
        raise InputError(f"{strata_from} is not a run of dynamic_fusion.")
    ranked = [
        dish
        for _, dish in sorted(zip(vocabulary["photo_precision"], vocabulary["dishes"], strict=True))
    ]
    start, end = (round(share * len(ranked)) for share in STRATA[subset])
    return sorted(set(ranked[start:end]) & set(dishes))


def split_pairs(
    photos: Sequence[Example], captions: Sequence[Example], training: Training
) -> tuple[Partners, Partners]:
    """For training and for validation. Neither a photo nor a caption is on both sides."""
    sides: list[Partners] = []
    share, seed = training.validation_share, training.seed
    splits = grouped_split(photos, share, seed), grouped_split(captions, share, seed)
    for photo_rows, caption_rows in zip(*splits, strict=True):
        if photos == captions:
            sides.append([(row, [row]) for row in caption_rows])
            continue
        of_dish = defaultdict(list)
        for row in photo_rows:
            of_dish[photos[row].dish].append(row)
        sides.append([(row, rows) for row in caption_rows if (rows := of_dish[captions[row].dish])])
    # A title that recurs under fifty images would otherwise decide the validation score alone.
    once = {captions[row].caption: (row, rows) for row, rows in sides[1]}
    return sides[0], sides[1] if photos == captions else list(once.values())


@dataclass
class Pairs(Dataset[Batch]):
    partners: Partners
    views: Sequence[Photos | Tensor]
    """Pixels, or a frozen backbone's features."""
    tokens: Tensor
    words: Tensor | None
    """A frozen backbone's features of `tokens`."""
    dishes: Tensor
    shuffled: bool

    def __len__(self) -> int:
        return len(self.partners)

    def __getitem__(self, index: int) -> Batch:
        row, photos = self.partners[index]
        draw = int(torch.randint(2**30, ())) if self.shuffled else index
        turn, photo = divmod(draw, len(photos))
        view = self.views[turn % len(self.views)]
        seen = view[photos[photo]]
        batch = {"places": seen} if isinstance(seen, Tensor) else {"pixels": seen[0]}
        if self.words is not None:
            batch["words"] = self.words[row]
        return {**batch, "tokens": self.tokens[row], "dish": self.dishes[row]}
