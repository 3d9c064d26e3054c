"""Augmentations whose chance follows from the photo, so that their features can be cached."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

import torch
import torchvision.transforms.v2.functional as V
from torch import Tensor


def _chance(seed: int, pixels: Tensor) -> Random:
    return Random(f"{seed}:{int(pixels.sum())}")


def _relit(image: Tensor, chance: Random, strength: float) -> Tensor:
    """Another exposure, contrast and white balance."""

    def factor(spread: float) -> float:
        return 1 + strength * chance.uniform(-spread, spread)

    image = V.adjust_saturation(V.adjust_contrast(image, factor(0.2)), factor(0.2))
    gains = torch.tensor([factor(0.06) for _ in range(3)]) * factor(0.2)
    return (image * gains[:, None, None]).round().clamp(0, 255).to(torch.uint8)


@dataclass(frozen=True)
class SameCamera:
    """Keeps the scale, so the grams stay true under a fixed camera. Odd seeds are mirrored."""

    seed: int

    def __call__(self, pixels: Tensor) -> Tensor:
        if self.seed == 0:
            return pixels
        image = _relit(pixels.permute(2, 0, 1), _chance(self.seed, pixels), strength=1)
        return (image.flip(2) if self.seed % 2 else image).permute(1, 2, 0)


@dataclass(frozen=True)
class FreeHand:
    """Nearer or farther, at half the size. The scale then has to come from the plate and food."""

    seed: int

    def __call__(self, pixels: Tensor) -> Tensor:
        chance, side = _chance(self.seed, pixels), len(pixels)
        zoom = chance.uniform(-0.12, 0.2)
        # A cut below zero is a margin. Sides are cut most: a wide frame has least food there.
        left, right, top, bottom = (
            round(side * (zoom * reach + chance.uniform(-0.04, 0.04)))
            for reach in (1.2, 1.2, 0.7, 0.7)
        )
        image = V.pad(pixels.permute(2, 0, 1), [side // 4], padding_mode="edge")
        image = V.resized_crop(
            image,
            side // 4 + top,
            side // 4 + left,
            side - top - bottom,
            side - left - right,
            [side // 2, side // 2],
        )
        image = _relit(image, chance, strength=1.5)
        return (image.flip(2) if chance.random() < 0.5 else image).permute(1, 2, 0)
