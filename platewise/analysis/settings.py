"""What training measured, for the steps on either side of the network."""

from __future__ import annotations

from pathlib import Path
from typing import Final

from pydantic import Field

from platewise.analysis.ranges import Spreads
from platewise.profile import MenuItem, Part

FILE_NAME: Final = "platenet.json"


class Settings(Part):
    backbone: str
    pixels: int
    width: int
    """Of an embedding."""
    dishes: list[str]
    trained: list[int]
    """The rows of the food table that the weighing head was trained on."""
    restaurant_helping: float = 1.0
    """The factor on a meal in a wholly unfamiliar photo."""
    helpings: list[MenuItem] = Field(default_factory=list)
    """The typical meals that such a photo is compared with."""
    spreads: dict[str, Spreads] = Field(default_factory=dict)
    """By the evidence that an answer rests on. A camera's are in its profile."""

    @classmethod
    def read(cls, folder: Path) -> Settings:
        return cls.model_validate_json((folder / FILE_NAME).read_bytes())
