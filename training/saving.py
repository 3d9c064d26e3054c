"""A copy of a picture as a file, with the traces that its format leaves."""

from __future__ import annotations

import io

from PIL import Image


def saved(image: Image.Image, form: str, quality: int = 90) -> bytes:
    image.save(file := io.BytesIO(), form, quality=quality, speed=10)  # `speed` is AVIF's.
    return file.getvalue()
