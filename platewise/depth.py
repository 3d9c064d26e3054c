"""Depth maps: the one decoder, and the picture of a map that a backbone reads."""

from __future__ import annotations

import numpy as np
from PIL import Image

from platewise import photo
from platewise.contract import Array
from platewise.errors import InputError

MAX_DEPTH_PIXELS = 4096 * 3072
MIN_READINGS = 0.2
PLAUSIBLE_M = (0.1, 2.5)
"""How far a camera may be from a plate. A slip of ten in the units leaves this range."""


def decode(data: bytes, units_per_m: float) -> Array:
    """A 16-bit PNG as float32 metres [height, width], with NaN where there is no reading."""
    with photo.opened(data, what="depth map") as image:
        if image.format != "PNG" or image.mode != "I;16":
            raise InputError(
                "The depth map must be a 16-bit greyscale PNG of the camera's raw distances, "
                f"not an 8-bit or colourised picture of them (this is {image.format} {image.mode})."
            )
        if image.width * image.height > MAX_DEPTH_PIXELS:
            raise InputError(f"The depth map has over {MAX_DEPTH_PIXELS:,} pixels. Scale it down.")
        readings = np.asarray(image)
    valid = (readings > 0) & (readings < 65535)  # Sensors use both ends for "no reading".
    if valid.mean() < MIN_READINGS:
        raise InputError(f"Under {MIN_READINGS:.0%} of the depth map's pixels have a reading.")
    median_m = float(np.median(readings[valid])) / units_per_m
    if not PLAUSIBLE_M[0] <= median_m <= PLAUSIBLE_M[1]:
        raise InputError(
            f"At {units_per_m:g} units a metre, the depth map puts the plate {median_m:.3g} m "
            "from the camera. Convert the map to those units."
        )
    return np.where(valid, readings / np.float32(units_per_m), np.float32("nan"))


def resize(metres: Array, size: tuple[int, int]) -> Array:
    """Average the readings under each new pixel, so that a hole never counts as a distance."""

    def averaged(values: Array) -> Array:
        image = Image.fromarray(values.astype(np.float32))
        return np.asarray(image.resize(size, Image.Resampling.BOX))

    total, share = averaged(np.nan_to_num(metres)), averaged(~np.isnan(metres))
    resized: Array = np.divide(total, share, out=np.full_like(total, np.nan), where=share > 0)
    return resized


def fill_holes(metres: Array) -> Array:
    """Give each hole the readings around it, from ever coarser copies of the map."""
    holes = np.isnan(metres)
    if holes.all() or not holes.any():
        return metres
    height, width = metres.shape
    coarse = fill_holes(resize(metres, ((width + 1) // 2, (height + 1) // 2)))
    smooth = Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR)
    return np.where(holes, np.asarray(smooth), metres)


def picture(metres: Array, size: tuple[int, int], near_m: float, far_m: float) -> Array:
    """`uint8` [height, width, 3], blue at `near_m` and red at `far_m`.

    The range is fixed. Stretching each map to its own would throw away the food's height.
    """
    position = np.clip((fill_holes(resize(metres, size)) - near_m) / (far_m - near_m), 0, 1)
    colours = np.clip(1.5 - np.abs(4 * position[..., None] - (3, 2, 1)), 0, 1)
    return np.asarray(np.rint(colours * 255), np.uint8)
