"""What the peers do in place of Platewise's decoder."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image, ImageOps

from platewise import photo
from platewise.contract import Array


def decode(data: bytes, size: photo.Size) -> Array:
    with Image.open(io.BytesIO(data)) as image:
        ImageOps.exif_transpose(image, in_place=True)
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        return np.array(rgb.resize(size, Image.Resampling.BILINEAR))


def install() -> None:
    """Make this process's steps decode plainly. Call it before they are imported."""
    photo.decode = decode
