"""The text inputs of a request."""

from __future__ import annotations

from platewise.contract import MAX_TEXT_BYTES, Tensors
from platewise.errors import InputError


def text_of(inputs: Tensors, name: str) -> str:
    """The input's text without its padding. It is empty if the input was not sent."""
    data: bytes = inputs[name].item() if name in inputs else b""
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{name} has {len(data):,} bytes, and the limit is {MAX_TEXT_BYTES:,}.")
    try:
        return data.decode().strip()
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text.") from None
