"""One photo with what the user knows about it, and how to put it to any backend."""

from __future__ import annotations

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from platewise import contract
from platewise.contract import Tensors
from platewise.errors import InputError
from platewise.report import Report

File = str | PathLike[str] | bytes | bytearray | memoryview | BinaryIO


class Backend(Protocol):
    """An ensemble, on a server or in this process."""

    def infer(self, tensors: Tensors, /) -> Tensors:
        """Map inputs to outputs, both with a batch dimension, or raise `InputError`."""


@dataclass(frozen=True, repr=False)  # A repr would put the photo and the caption in logs.
class Query:
    photo: bytes | None = None
    camera: str | None = None
    caption: str | None = None
    ingredients: str | None = None
    weight_g: float | None = None
    depth: bytes | None = None

    def tensors(self) -> Tensors:
        """A batch of one. What was not given, blank text included, is left out."""
        files = {contract.PHOTO: self.photo, contract.DEPTH: self.depth}
        texts = {
            contract.CAMERA: self.camera,
            contract.CAPTION: self.caption,
            contract.INGREDIENTS: self.ingredients,
        }
        given = {name: data for name, data in files.items() if data is not None}
        given |= {name: _utf8(name, text) for name, text in texts.items() if text and text.strip()}
        tensors = {name: np.array([[data]], dtype=object) for name, data in given.items()}
        if self.weight_g is not None:
            tensors[contract.WEIGHT_G] = np.array([[self.weight_g]], dtype=np.float32)
        return tensors


def _utf8(name: str, text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{name} is not UTF-8 text.") from None


def read_file(file: File | None) -> bytes | None:
    """A photo's or a depth map's bytes. One that is over the limit is not read to its end."""
    if file is None:
        return None
    if isinstance(file, str | PathLike):
        try:
            with Path(file).open("rb") as stream:
                return read_file(stream)
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    limit = contract.MAX_PHOTO_BYTES
    data = bytes(file) if isinstance(file, bytes | bytearray | memoryview) else file.read(limit + 1)
    if not isinstance(data, bytes):
        raise InputError("The file is open as text. Open it with mode 'rb'.")
    if len(data) > limit:
        raise InputError(f"The file is over the limit of {limit >> 20} MiB.")
    return data


def report_of(outputs: Tensors) -> Report:
    """The report in the outputs for a batch of one."""
    report: Report = json.loads(outputs[contract.REPORT].item())
    return report


def ask(backend: Backend, query: Query) -> Report:
    return report_of(backend.infer(query.tensors()))
