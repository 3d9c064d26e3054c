"""One labelled example, whichever data set it came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Split = Literal["train", "test"]


@dataclass(frozen=True)
class Example:
    """A data set leaves empty what it does not know."""

    id: str
    """Shared by all photos of one dish."""
    group: str
    """Examples that show the same food. No split may divide them."""
    photo: Path | None = None
    camera: str | None = None
    depth: Path | None = None
    totals: Mapping[str, float] = field(default_factory=dict)
    """By the names in `contract.NUTRIENTS`."""
    grams: Mapping[str, float] = field(default_factory=dict)
    """By ingredient id, such as `nutrition5k:26`."""
    ingredients: tuple[str, ...] = ()
    """Names, as a user would type them."""
    dish: str | None = None
    caption: str | None = None
    is_food: bool = True
