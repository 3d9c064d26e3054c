"""Tell an image's format from its first bytes, without Pillow."""

from __future__ import annotations

import re

SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "WebP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
}
SIGNATURE_BYTES = 48


def format_of(data: bytes) -> str | None:
    return next((name for name, start in SIGNATURES.items() if re.match(start, data, re.S)), None)
