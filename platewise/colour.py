"""Bring a decoded photo's colours to sRGB, as a viewer would show them on a white page."""

from __future__ import annotations

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

# From linear light in a wide gamut to linear sRGB, by the gamut's code in ITU-T H.273.
_GAMUTS = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # 2020
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
_MAX_PROFILE_BYTES = 8 * 2**20


def srgb_on_white(image: Image.Image, profile: object, primaries: int | None) -> Image.Image:
    """`image` is L, LA, RGB, RGBA or CMYK. An ICC profile overrides a code for the primaries."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        image, alpha = image.convert(image.mode[:-1]), image.getchannel("A")
    has_profile = isinstance(profile, bytes) and 0 < len(profile) <= _MAX_PROFILE_BYTES
    if has_profile and (transform := _from_profile(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    elif primaries in _GAMUTS:
        image = _from_gamut(image, _GAMUTS[primaries])
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


@lru_cache(maxsize=8)
def _from_profile(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or is for other channels, which viewers ignore too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None


def _from_gamut(image: Image.Image, matrix: list[list[float]]) -> Image.Image:
    coded = np.arange(256, dtype=np.float32) / 255
    linear = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    light = linear[np.asarray(image)] @ np.array(matrix, dtype=np.float32).T
    nearest = np.searchsorted((linear[1:] + linear[:-1]) / 2, light)
    return Image.fromarray(nearest.astype(np.uint8))
