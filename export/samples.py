"""Rendered plates to check a conversion on, since an installation holds no photos."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from platewise.contract import Array

_FOODS = ((60, 120, 40), (200, 60, 35), (225, 190, 90), (120, 70, 40), (230, 130, 40))


def rendered_plates(count: int, height: int, width: int) -> Array:
    """`uint8` [count, height, width, 3]: lumps of colour on a plate on a table.

    Everything is textured, because flat colour would leave token merging to break exact ties.
    """
    random = np.random.default_rng(0)
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]

    def noise(cells: int) -> Array:
        coarse = Image.fromarray(random.standard_normal((cells, cells)).astype(np.float32))
        return np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))

    def surface(colour: ArrayLike, roughness: float) -> Array:
        shade = 1 + roughness * sum(noise(cells) for cells in (4, 16, 64))
        return np.multiply.outer(shade, colour)

    def plate() -> Array:
        pixels = surface(random.uniform(40, 170, 3), 0.08)
        inside = np.hypot(x, y) < random.uniform(0.75, 0.95)
        pixels[inside] = surface((225, 225, 220), 0.02)[inside]
        for colour in random.permutation(_FOODS)[:3]:
            left, top = random.uniform(-0.4, 0.4, 2)
            inside = np.hypot(x - left, y - top) + 0.05 * noise(12) < random.uniform(0.2, 0.4)
            pixels[inside] = surface(colour, 0.12)[inside]
        pixels += random.normal(0, 5, (height, width, 1))  # A sensor's grain.
        return pixels

    plates: Array = np.stack([plate() for _ in range(count)]).clip(0, 255).astype(np.uint8)
    return plates
