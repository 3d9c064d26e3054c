"""The volume of the food in a depth map."""

from __future__ import annotations

import numpy as np
from PIL import Image

from platewise import depth
from platewise.contract import Array

WORKING_WIDTH = 640
# Wide enough that a sloping surface leaves no cell without a point.
CELL_PIXELS = 1.3
# Lower than this above the plate is the sensor's noise.
LEAST_HEIGHT_M = 0.002


def volume_ml(metres: Array, focal_per_width: float, food: Array) -> float:
    """All that stands above the plate where the coarse map `food` is true.

    The depth map and the photo show the same frame. Hollows beneath the food count as food.
    """
    width = min(metres.shape[1], WORKING_WIDTH)
    size = (width, max(1, round(metres.shape[0] * width / metres.shape[1])))
    z = depth.fill_holes(depth.resize(metres, size)).astype(np.float64)
    focal = focal_per_width * width
    down, across = np.indices(z.shape) - (np.array(z.shape)[:, None, None] - 1) / 2
    points = np.stack([across * z / focal, down * z / focal, z], -1)

    mask = Image.fromarray(food.astype(np.uint8) * 255).resize(size, Image.Resampling.BILINEAR)
    cover = np.asarray(mask) / 255
    if not cover.any():
        return 0.0
    around = (cover > 0) & (cover < 0.5)
    origin, axes = plate_plane(points[around] if around.any() else points.reshape(-1, 3))
    placed = (points[cover > 0.25] - origin) @ axes.T
    return 1e6 * _standing_volume(placed, CELL_PIXELS * origin[2] / focal)


def plate_plane(points: Array) -> tuple[Array, Array]:
    """A point on the plate, and axes along it and up from it.

    What surrounds the food is mostly plate, so the plane is refitted to the half nearest to it.
    """
    level = np.abs(points[:, 2] - np.percentile(points[:, 2], 60))
    chosen = points[level <= np.median(level)]
    for _ in range(8):
        origin = chosen.mean(0)
        axes = np.linalg.eigh(np.cov(chosen.T, bias=True))[1].T[::-1]
        distance = np.abs((points - origin) @ axes[2])
        chosen = points[distance <= np.median(distance)]
    return origin, axes * (-1 if axes[2] @ origin > 0 else 1)


def _standing_volume(placed: Array, cell_m: float) -> float:
    """Sum a grid of heights laid on the plate. A sum of pixels would inflate what is near."""
    heights = placed[:, 2]
    cells = np.floor(placed[:, :2] / cell_m).astype(np.int64)
    _, cell = np.unique(cells[:, 0] * 2**24 + cells[:, 1], return_inverse=True)
    means = np.bincount(cell, heights) / np.bincount(cell)
    return float(means[means > LEAST_HEIGHT_M].sum() * cell_m**2)
