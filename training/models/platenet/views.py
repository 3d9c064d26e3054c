"""Augmentations whose chance follows from the photo, so that their features can be cached."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
import torchvision.transforms.v2.functional as V
from PIL import Image, ImageOps
from torch import Tensor

from platewise import photo
from platewise.training.saving import saved


def _chance(seed: int, pixels: Tensor) -> Random:
    return Random(f"{seed}:{int(pixels.sum())}")


def _reframed(pixels: Tensor, cuts: list[float], side: int) -> Tensor:
    """Cut a share from the left, right, top and bottom. A cut below zero is a margin."""
    whole, margin = len(pixels), len(pixels) // 2
    left, right, top, bottom = (round(whole * cut) for cut in cuts)
    image = V.pad(pixels.permute(2, 0, 1), [margin], padding_mode="edge")
    height, width = whole - top - bottom, whole - left - right
    cropped: Tensor = V.resized_crop(image, margin + top, margin + left, height, width, [side] * 2)
    return cropped


def _relit(image: Tensor, chance: Random, strength: float) -> Tensor:
    """Another exposure, contrast and white balance."""

    def factor(spread: float) -> float:
        return 1 + strength * chance.uniform(-spread, spread)

    image = V.adjust_saturation(V.adjust_contrast(image, factor(0.2)), factor(0.2))
    gains = torch.tensor([factor(0.06) for _ in range(3)]) * factor(0.2)
    return (image * gains[:, None, None]).round().clamp(0, 255).to(torch.uint8)


def snapshot(path: Path, chance: Random) -> Image.Image:
    """Most of a photo, small enough that the traces of saving it reach the tower."""
    image = photo.preview(path.read_bytes(), 640)
    left, top, right, bottom = (round(side * chance.random() ** 2 / 6) for side in image.size * 2)
    image = image.crop((left, top, image.width - right, image.height - bottom))
    return ImageOps.mirror(image) if chance.random() < 0.5 else image


def estranged(image: Image.Image, chance: Random) -> Image.Image:
    """A stand-in for a photo that is not of food: what lay beside the plate, in other colours."""
    width, height = (round(side * chance.uniform(0.2, 0.6)) for side in image.size)
    left, top = chance.choice([0, image.width - width]), chance.choice([0, image.height - height])
    corner = image.crop((left, top, left + width, top + height))
    corner = Image.merge("RGB", chance.choices(corner.split(), k=3))
    return ImageOps.invert(corner) if chance.random() < 0.3 else corner


def _resaved(image: Tensor, chance: Random) -> Tensor:
    """The tower sees the traces of a file's compression, and the grams must not follow them."""
    form = chance.choice(["JPEG", "WEBP", None])
    if form:
        file = saved(V.to_pil_image(image), form, chance.randint(85, 98))
        image = V.pil_to_tensor(Image.open(io.BytesIO(file)))
    return image.permute(1, 2, 0)


@dataclass(frozen=True)
class SameCamera:
    """Keeps the scale, so the grams stay true under a fixed camera. Odd seeds are mirrored."""

    seed: int
    shift: float = 0.04

    def __call__(self, pixels: Tensor) -> Tensor:
        if self.seed == 0:
            return pixels
        chance = _chance(self.seed, pixels)
        across, down = (chance.uniform(-self.shift, self.shift) for _ in range(2))
        image = _reframed(pixels, [across, -across, down, -down], len(pixels))
        image = _relit(image, chance, strength=1)
        return _resaved(image.flip(2) if self.seed % 2 else image, chance)


@dataclass(frozen=True)
class FreeHand:
    """Nearer or farther, at half the size. The scale then has to come from the plate and food."""

    seed: int
    zoom: tuple[float, float] = (-0.16, 0.2)

    def __call__(self, pixels: Tensor) -> Tensor:
        chance = _chance(self.seed, pixels)
        zoom = chance.uniform(*self.zoom)
        # Sides are cut most: a wide frame has least food there.
        cuts = [zoom * reach + chance.uniform(-0.05, 0.05) for reach in (1.2, 1.2, 0.8, 0.8)]
        image = _relit(_reframed(pixels, cuts, len(pixels) // 2), chance, strength=1.5)
        if chance.random() < 0.2:  # A phone held upright squeezes a plate the other way.
            image = image.transpose(1, 2)
        return _resaved(image.flip(2) if chance.random() < 0.5 else image, chance)
