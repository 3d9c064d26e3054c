"""The errors that a user can cause."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class PlatewiseError(Exception):
    """Something that the user can put right. The message says what, and how."""


class InputError(PlatewiseError, ValueError):
    """A request or a file was wrong. Servers answer it with 400 or INVALID_ARGUMENT."""


def first_problem(error: ValidationError) -> str:
    """Where a stored file first departs from its format, and how."""
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc'])) or 'the file'}: {problem['msg']}"
