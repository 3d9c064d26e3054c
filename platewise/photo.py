"""The one decoder: any ordinary image file in, upright sRGB pixels of the whole frame out."""

from __future__ import annotations

import io
import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from pkgutil import resolve_name

import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from platewise.colour import srgb_on_white
from platewise.contract import MAX_BASELINE_JPEG_PIXELS, MAX_PHOTO_BYTES, MAX_PIXELS, Array
from platewise.errors import InputError
from platewise.formats import format_of

Size = tuple[int, int]

# Naming the readers keeps Pillow's other parsers out of reach.
_READERS = {
    "JPEG": "PIL.JpegImagePlugin:JpegImageFile",
    "PNG": "PIL.PngImagePlugin:PngImageFile",
    "AVIF": "PIL.AvifImagePlugin:AvifImageFile",
    "HEIC": "pillow_heif:HeifImageFile",
    "WebP": "PIL.WebPImagePlugin:WebPImageFile",
    "TIFF": "PIL.TiffImagePlugin:TiffImageFile",
    "BMP": "PIL.BmpImagePlugin:BmpImageFile",
    "GIF": "PIL.GifImagePlugin:GifImageFile",
}
MAX_SIDE = 65_535
MAX_JPEG_SCANS = 100  # Cameras write about ten, and each is a pass over every pixel.

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
# The marker, its length and its count of channels: too long to occur by chance in trailing bytes.
_START_OF_SCAN = re.compile(rb"\xff\xda\0[\x08\x0a\x0c\x0e][\x01-\x04]")
_COLOUR_CODES = b"colrnclx"
_PILLOWS_LIMIT = threading.RLock()


def decode(data: bytes, size: Size) -> Array:
    """The whole frame at `size` = (width, height), as uint8 [height, width, 3]."""
    return np.array(_render(data, max(size), lambda _: size))


def preview(data: bytes, longest_side: int) -> Image.Image:
    """The photo as `decode` sees it, in its own proportions and without its metadata."""

    def fit(size: Size) -> Size:
        scale = min(1, longest_side / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    image = _render(data, longest_side * 3 // 4, fit)
    image.info = {}
    return image


@contextmanager
def opened(data: bytes, what: str = "photo") -> Iterator[ImageFile.ImageFile]:
    """Read a file's header and check it against the limits. No pixel is decoded yet.

    A failure inside the block, such as `load()` on a truncated file, becomes an `InputError`.
    """
    if not data:
        raise InputError(f"The {what} is empty. Send the image file's bytes.")
    if len(data) > MAX_PHOTO_BYTES:
        raise InputError(f"The {what} is over the limit of {MAX_PHOTO_BYTES >> 20} MiB.")
    name = format_of(data)
    if name is None:
        raise InputError(f"The {what} is not an image in a known format ({', '.join(_READERS)}).")
    read = resolve_name(_READERS[name])
    try:
        with io.BytesIO(data) as stream:
            with _pillow_allowing(None) if name == "JPEG" else nullcontext():
                image = read(stream)
            _check_limits(image, data, stream.tell(), what)
            # Pillow allows an AVIF half of its limit.
            is_large_avif = name == "AVIF" and 2 * math.prod(image.size) > MAX_PIXELS
            with _pillow_allowing(2 * MAX_PIXELS) if is_large_avif else nullcontext():
                yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"The {what} is over the limit of {MAX_PIXELS:,} pixels.") from None
    except Exception:
        # Decoders raise nearly every type, with messages that may quote the file.
        raise InputError(f"The {what} is a truncated or damaged {name} file.") from None


@contextmanager
def _pillow_allowing(pixels: int | None) -> Iterator[None]:
    """Pillow's own limit takes a phone's largest photos for bombs. It is global, so put it back."""
    with _PILLOWS_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, pixels
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _check_limits(image: ImageFile.ImageFile, data: bytes, header_end: int, what: str) -> None:
    limit = MAX_PIXELS
    if image.format == "JPEG":
        # Only a JPEG whose first scan holds every channel is decoded without a full-size buffer.
        full_scan = header_end - 8 - 2 * len(image.getbands())
        if "progressive" not in image.info and _START_OF_SCAN.match(data, full_scan):
            limit = MAX_BASELINE_JPEG_PIXELS
        elif any(islice(_START_OF_SCAN.finditer(data), MAX_JPEG_SCANS, None)):
            raise InputError(f"The {what} is a JPEG over the limit of {MAX_JPEG_SCANS} scans.")
    elif isinstance(image, TiffImageFile):
        tile = (
            image.tag_v2.get(tag, 0) for tag in (ExifTags.Base.TileWidth, ExifTags.Base.TileLength)
        )
        if math.prod(tile) > limit:  # A tile is decoded whole, however small the image.
            raise Image.DecompressionBombError
    width, height = image.size
    if width * height > limit or max(width, height) > MAX_SIDE:
        raise InputError(
            f"The {what} is {width}×{height} pixels, over the limit of {limit // 10**6} megapixels "
            f"(and {MAX_SIDE:,} a side) for this kind of file. Send a smaller one."
        )


def _render(data: bytes, detail: int, size_for: Callable[[Size], Size]) -> Image.Image:
    """Decode no more than `detail` pixels a side need, and do the colour work at the final size."""
    with opened(data) as file:
        image, (width, height) = _reduced(file, detail)
        orientation = _orientation(file)
        size = size_for(file.size[::-1])[::-1] if orientation in _SIDEWAYS else size_for(file.size)
        image = image.resize(size, Image.Resampling.BILINEAR, box=(0, 0, width, height))
        image = srgb_on_white(image, file.info.get("icc_profile"), _primaries(file, data))
        return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def _reduced(file: ImageFile.ImageFile, detail: int) -> tuple[Image.Image, tuple[float, float]]:
    """Shrink by up to 8, and return the frame's exact extent in the result.

    A JPEG shrinks as it is decoded, which averages blocks of pixels. Other formats get the same
    average, so that a scene gives the same pixels whichever way it was saved.
    """
    # A HEIC's draft is its embedded thumbnail, whose artefacts show unless it is shrunk further.
    least = 2 * detail if file.format == "HEIF" else detail
    drafted = file.draft(None, (least, least))
    file.load()
    image = _eight_bit(file)
    if drafted:
        return image, drafted[1][2:]
    factor = next((f for f in (8, 4, 2) if min(image.size) >= f * detail), 1)
    extent = image.width / factor, image.height / factor
    return image.reduce(factor) if factor > 1 else image, extent


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise InputError("The photo has 32-bit samples. Save it with 8 or 16 bits a channel.")
    if image.has_transparency_data:
        mode = "LA" if image.mode in ("L", "LA") else "RGBA"
    else:
        mode = image.mode if image.mode in ("L", "CMYK") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # Viewers show a photo whose EXIF is damaged as it is stored.
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _primaries(image: Image.Image, data: bytes) -> int | None:
    """HEIC and AVIF may name their colour space by a code, which Pillow does not apply."""
    at = data.find(_COLOUR_CODES, 0, 2**16) if image.format in ("HEIF", "AVIF") else -1
    return int.from_bytes(data[at + 8 : at + 10]) if at >= 0 else None
