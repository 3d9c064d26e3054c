"""Read a multipart form into a query, in memory and within limits.

FastAPI's own form reading would spool photos to disk, and read bad UTF-8 as Latin-1.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request, status
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.requests import ClientDisconnect

from platewise.contract import MAX_PHOTO_BYTES
from platewise.errors import InputError
from platewise.query import Query

MAX_FORM_BYTES = MAX_PHOTO_BYTES + 16 * 2**20
MAX_BYTES_IN_FLIGHT = 4 * MAX_FORM_BYTES
UPLOAD_TIMEOUT_S = 120

_FILE = {"type": "string", "format": "binary"}
FIELDS = {
    "photo": {**_FILE, "description": "The image file as it is"},
    "camera": {"type": "string", "description": "The name of a camera's or a menu's profile"},
    "caption": {"type": "string", "description": "What the meal is called"},
    "ingredients": {
        "type": "string",
        "description": "Comma-separated names or ids, each with its grams where they are known",
        "examples": ["rice 150 g, egg"],
    },
    "weight_g": {"type": "number", "exclusiveMinimum": 0, "description": "The food's weight"},
    "depth": {**_FILE, "description": "A 16-bit PNG, in the units of the camera's profile"},
}

_NOT_A_FORM = "Send a whole multipart form, as `curl -F photo=@lunch.jpg` does."


class Uploads:
    """Counts the bytes that all requests hold, so that a crowd is refused and memory is bounded."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def query(self, request: Request) -> AsyncIterator[Query]:
        form = _Form(request.headers.get("content-type", ""))
        _check_size(int(request.headers.get("content-length", 0)))
        received = 0
        try:
            try:
                async with asyncio.timeout(UPLOAD_TIMEOUT_S):
                    async for chunk in request.stream():
                        received += len(chunk)
                        self._held += len(chunk)
                        _check_size(received)
                        if self._held > MAX_BYTES_IN_FLIGHT:
                            raise HTTPException(
                                status.HTTP_503_SERVICE_UNAVAILABLE,
                                "The server holds too many uploads. Try again shortly.",
                            )
                        form.write(chunk)
            except (TimeoutError, ClientDisconnect):
                raise HTTPException(
                    status.HTTP_408_REQUEST_TIMEOUT, "The upload did not finish."
                ) from None
            yield form.query()
        finally:
            self._held -= received


def _check_size(length: int) -> None:
    if length > MAX_FORM_BYTES:
        raise InputError(f"The upload is over the limit of {MAX_PHOTO_BYTES >> 20} MiB a photo.")


class _Form:
    def __init__(self, content_type: str) -> None:
        kind, options = parse_options_header(content_type)
        if kind != b"multipart/form-data" or not 0 < len(options.get(b"boundary", b"")) <= 70:
            raise InputError(_NOT_A_FORM)
        self._parts: dict[str, bytes] = {}
        self._is_whole = False
        self._parser = FormParser(
            "multipart/form-data",
            self._on_field,
            self._on_file,
            self._on_end,
            options[b"boundary"],
            config={"MAX_MEMORY_FILE_SIZE": math.inf},
        )

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise InputError(_NOT_A_FORM) from None

    def query(self) -> Query:
        if not self._is_whole:
            raise InputError(_NOT_A_FORM)
        if "photo" not in self._parts:
            raise InputError("The form has no photo. Send one as `-F photo=@lunch.jpg`.")
        weight = self._text("weight_g")
        try:
            weight_g = float(weight) if weight else None
        except ValueError:
            raise InputError("weight_g must be a number of grams, such as 350 or 87.5.") from None
        texts = self._text("camera"), self._text("caption"), self._text("ingredients")
        # A browser sends an empty part for a file input that was left alone.
        return Query(self._parts["photo"], *texts, weight_g, self._parts.get("depth") or None)

    def _text(self, name: str) -> str:
        try:
            return self._parts.get(name, b"").decode().strip()
        except UnicodeDecodeError:
            raise InputError(f"{name} is not UTF-8 text.") from None

    def _on_field(self, field: Field) -> None:
        self._add(field.field_name, field.value or b"")

    def _on_file(self, file: File) -> None:
        file.file_object.seek(0)
        self._add(file.field_name, file.file_object.read())

    def _on_end(self) -> None:
        self._is_whole = True

    def _add(self, field_name: bytes | None, value: bytes) -> None:
        name = (field_name or b"").decode(errors="replace")
        if name not in FIELDS:
            raise InputError(f"There is no field {name[:40]!r}. Send any of {', '.join(FIELDS)}.")
        if name in self._parts:
            raise InputError(f"The form holds {name} twice. Send one photo in each request.")
        self._parts[name] = value
