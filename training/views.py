"""Photos as training sees them. No view crops or zooms, which would falsify a camera's grams."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product, starmap
from pathlib import Path

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.utils.data import Dataset

from platewise import photo
from platewise.errors import InputError
from platewise.training.recipe import Settings


@dataclass(frozen=True)
class View:
    """One augmentation of a `uint8` [height, width, 3] photo."""

    flip: bool = False
    quarter_turns: int = 0
    brightness: float = 1.0

    def __call__(self, pixels: Tensor) -> Tensor:
        return (self.move(pixels) * self.brightness).round().clamp(0, 255).to(torch.uint8)

    def move(self, pixels: Tensor) -> Tensor:
        """The geometric part alone, which a depth map shares with its photo."""
        return (pixels.flip(1) if self.flip else pixels).rot90(self.quarter_turns)


class Augmentation(Settings):
    """Training draws from every combination of these."""

    flip: bool = False
    turn: bool = False
    """By quarter turns, which suits photos from above."""
    brightness: tuple[PositiveFloat, ...] = ()

    def views(self) -> list[View]:
        """The first is the photo as it is."""
        flips = (False, True) if self.flip else (False,)
        turns = range(4 if self.turn else 1)
        return list(starmap(View, product(flips, turns, (1.0, *self.brightness))))


def load_photo(path: Path, size: tuple[int, int]) -> Tensor:
    try:
        return torch.tensor(photo.decode(path.read_bytes(), size))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@dataclass
class Photos(Dataset[tuple[Tensor]]):
    paths: Sequence[Path]
    size: tuple[int, int]
    view: Callable[[Tensor], Tensor] = View()

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> tuple[Tensor]:
        return (self.view(load_photo(self.paths[row], self.size)),)
