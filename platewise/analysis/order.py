"""What a request says besides its photo, checked before any work is spent on it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from platewise.analysis.helpings import Helpings
from platewise.analysis.menu import MenuReader
from platewise.analysis.settings import Settings
from platewise.contract import MAX_WEIGHT_G
from platewise.errors import InputError, PlatewiseError
from platewise.foods import FoodTable
from platewise.ingredients import Listed
from platewise.profile import Profile, read_profiles


@dataclass(frozen=True)
class Order:
    camera: str = ""
    weight_g: float | None = None
    listed: tuple[Listed, ...] = ()
    """Rows of the profile's menu if it has one, or else of the food table."""

    def __post_init__(self) -> None:
        weight_g = self.weight_g
        if weight_g is not None and not (math.isfinite(weight_g) and 0 < weight_g <= MAX_WEIGHT_G):
            raise InputError(
                f"The weight must be above 0 and at most {MAX_WEIGHT_G:,} g, not {weight_g:g}."
            )


class Kitchen:
    """All that a server knows: its foods, its settings and its profiles."""

    def __init__(self, settings: Settings, table: FoodTable, profiles: dict[str, Profile]) -> None:
        self.settings, self.table, self.profiles = settings, table, profiles
        self.trained = np.array(settings.trained)
        self.helpings = Helpings(settings.helpings) if settings.helpings else None
        self.menus: dict[str, MenuReader] = {}
        for name, profile in profiles.items():
            if profile.menu and profile.menu.backbone != settings.backbone:
                raise PlatewiseError(
                    f"The menu of {name} was calibrated for {profile.menu.backbone}, and this "
                    f"model runs on {settings.backbone}. Run `platewise calibrate` again."
                )
            if profile.menu:
                self.menus[name] = MenuReader(profile.menu)

    @classmethod
    def read(cls, folder: Path) -> Kitchen:
        return cls(Settings.read(folder), FoodTable.read(folder), read_profiles(folder))

    def profile(self, camera: str) -> Profile | None:
        if camera and camera not in self.profiles:
            raise InputError(
                f"There is no camera profile {camera[:80]!r}. This server has: "
                f"{', '.join(self.profiles)}. Add one with `platewise calibrate`."
            )
        return self.profiles.get(camera)
