"""The benchmark's photos, made from real ones in the sizes and forms that people send."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

from platewise.loadtest.workload import Workload
from platewise.photo import preview
from platewise.query import Query
from platewise.storage import CACHE, digest, write_once


@dataclass(frozen=True)
class Form:
    name: str
    size: tuple[int, int]
    suffix: str
    count: int


SMALL = Form("640-pixel JPEG", (640, 480), "jpg", 32)
LARGE = Form("12-megapixel JPEG", (4000, 3000), "jpg", 8)
OTHERS = (
    Form("640-pixel PNG", SMALL.size, "png", 8),
    Form("12-megapixel PNG", LARGE.size, "png", 2),
    Form("12-megapixel HEIC", LARGE.size, "heic", 1),
)
GRAIN = 3.0


def folder_of(form: Form, source: Path) -> Path:
    originals = [query.photo or b"" for query in Workload(source).queries().values()]
    chosen = originals[:: max(1, len(originals) // form.count)][: form.count]

    def fill(folder: Path) -> None:
        for index, original in enumerate(chosen):
            (folder / f"{index:02}.{form.suffix}").write_bytes(_remade(original, form))

    return write_once(CACHE / "bench" / digest(form, GRAIN, chosen), fill)


def queries_of(form: Form, source: Path) -> dict[str, Query]:
    return Workload(folder_of(form, source)).queries()


def _remade(original: bytes, form: Form) -> bytes:
    image = preview(original, max(form.size))
    enlarged = max(form.size) > 2 * max(image.size)
    image = image.resize(form.size, Image.Resampling.BICUBIC)
    if enlarged:
        # Without a sensor's grain it would be far smaller, and quicker to decode, than a real one.
        grain = GRAIN * np.random.default_rng(0).standard_normal((*form.size[::-1], 1), np.float32)
        image = Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))
    file = io.BytesIO()
    if form.suffix == "heic":
        pillow_heif.from_pillow(image).save(file, quality=50, enc_params={"preset": "ultrafast"})
    else:
        image.save(file, "JPEG" if form.suffix == "jpg" else "PNG", quality=92)
    return file.getvalue()
