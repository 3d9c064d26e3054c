"""The photos that PlateNet learns from, as the frozen tower's features."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from platewise.training.datasets import ecustfd, food101, menu_match, nutrition5k, upmc
from platewise.training.datasets.example import Example
from platewise.training.datasets.splits import grouped_split
from platewise.training.models.platenet.frozen import CachedTowers
from platewise.training.models.platenet.recipe import Recipe
from platewise.training.models.platenet.views import FreeHand, SameCamera

Features = tuple[Tensor, ...]


@dataclass(frozen=True)
class Source:
    """Some examples of one data set, and where their features are in each cached view."""

    examples: list[Example]
    rows: list[int]
    same_camera: list[Features]
    free_hand: list[Features]

    def only(self, chosen: Sequence[int]) -> Source:
        examples, rows = [self.examples[at] for at in chosen], [self.rows[at] for at in chosen]
        return Source(examples, rows, self.same_camera, self.free_hand)

    def batches(self, view: Features | None = None) -> Iterator[list[Tensor]]:
        """By default the photos as they are, if those were cached."""
        view = view or [*self.same_camera, *self.free_hand][0]
        for rows in torch.tensor(self.rows, dtype=torch.long).split(32) if self.rows else ():
            yield [features[rows].float() for features in view]


@dataclass(frozen=True)
class Split:
    plates: list[Source]
    """Nutrition5k, one for each camera."""
    pieces: Source
    """ECUSTFD."""
    dishes: Source
    """Food-101."""
    titles: list[Example]


@dataclass(frozen=True)
class Sources:
    train: Split
    validation: Split
    restaurants: Source
    """Menu-Match's calibration half. It sets a few numbers, and trains no weights."""
    menu: dict[str, float]


def unlabelled(recipe: Recipe, data: Path) -> list[Path]:
    """The photos that the tower is distilled on. ECUSTFD's are much alike, so few are taken."""
    examples = [
        *nutrition5k.read(data, "train", recipe.data.cameras[0]),
        *ecustfd.read(data, "train")[::4],
        *food101.read(data, "train"),
    ]
    return [example.photo for example in examples if example.photo]


def gather(recipe: Recipe, data: Path, towers: CachedTowers) -> Sources:
    wanted, share = recipe.data, recipe.training.validation_share

    def source(examples: list[Example], same_camera: int, free_hand: int) -> Source:
        return Source(
            examples,
            list(range(len(examples))),
            [towers.see(examples, SameCamera(seed)) for seed in range(same_camera)],
            [towers.see(examples, FreeHand(seed)) for seed in range(free_hand)],
        )

    plates = [
        source(
            _spaced(nutrition5k.read(data, "train", view), wanted.frames_per_dish, lambda e: e.id),
            wanted.same_camera_views,
            wanted.free_hand_views,
        )
        for view in wanted.cameras
    ]
    pieces = source(ecustfd.read(data, "train"), 0, 1)
    photos = _spaced(food101.read(data, "train"), wanted.photos_per_dish, lambda e: e.dish)
    dishes = source(photos, 1, 1)
    titles = _spaced(upmc.read(data, "train"), wanted.titles_per_dish, lambda e: e.dish)

    # One plate is seen by both cameras, so its group is held out of both.
    every_plate = [example for camera in plates for example in camera.examples]
    held = {every_plate[row].group for row in grouped_split(every_plate, share)[1]}

    def split(side: int) -> Split:
        return Split(
            [
                camera.only(
                    [at for at, e in enumerate(camera.examples) if (e.group in held) == side]
                )
                for camera in plates
            ],
            pieces.only(grouped_split(pieces.examples, 2 * share)[side]),
            dishes.only(grouped_split(dishes.examples, 2 * share)[side]),
            [titles[row] for row in grouped_split(titles, 2 * share)[side]],
        )

    restaurants = source(menu_match.read(data, "train"), 1, 0)
    return Sources(split(0), split(1), restaurants, menu_match.menu(data))


def _spaced(
    examples: list[Example], most: int, kind: Callable[[Example], Hashable]
) -> list[Example]:
    """At most `most` of each kind, evenly spaced, in their order."""
    counts, seen = Counter(map(kind, examples)), Counter[Hashable]()
    kept = []
    for example in examples:
        at, count = seen[kind(example)], counts[kind(example)]
        seen[kind(example)] += 1
        if at * most % count < most:
            kept.append(example)
    return kept
