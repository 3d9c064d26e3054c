"""A profile: what is known of one place's camera, depth sensor and menu."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
)

from platewise.analysis.ranges import Spreads
from platewise.errors import InputError, first_problem

FOLDER: Final = "profiles"
NAME_PATTERN: Final = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Camera(Part):
    scale: PositiveFloat
    """True grams for each gram that the side camera of Nutrition5k would have meant."""
    foods: Literal["nutrition5k", "fndds"]
    spreads: Spreads
    listed_spreads: Spreads = {}
    """With an ingredient list, where that was measured."""


class DepthSensor(Part):
    units_per_m: PositiveFloat
    focal_px: PositiveFloat
    """In the pixels of the depth maps as they are sent."""


class MenuItem(Part):
    name: str
    serving: dict[str, NonNegativeFloat]
    embedding: list[float]
    """Of its name, moved toward any example photos."""


class Menu(Part):
    backbone: str
    """The network whose embeddings these are."""
    items: Annotated[list[MenuItem], Field(min_length=1)]
    spreads: Spreads = {}


class Profile(Part):
    format_version: Literal[1] = 1
    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    camera: Camera | None = None
    depth: DepthSensor | None = None
    menu: Menu | None = None

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True) + "\n"


def read_profile(path: Path) -> Profile:
    try:
        return Profile.model_validate_json(path.read_bytes().decode("utf-8-sig", "replace"))
    except ValidationError as error:
        raise InputError(
            f"{path} is not a profile from `platewise calibrate`: {first_problem(error)}."
        ) from None


def read_profiles(folder: Path) -> dict[str, Profile]:
    profiles = map(read_profile, sorted((folder / FOLDER).glob("*.json")))
    return {profile.name: profile for profile in profiles}
