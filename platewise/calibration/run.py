"""One calibration, from the user's sheets to the profile's file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from rich.console import Console
from rich.progress import track

from platewise.analysis.sight import Sight
from platewise.calibration.camera import fit_camera, read_plates
from platewise.calibration.eyes import Eyes
from platewise.calibration.menu import read_menu, with_examples
from platewise.errors import InputError
from platewise.profile import Menu, MenuItem, Profile, read_profile
from platewise.sheets import Row
from platewise.storage import replace_text


class Calibration:
    """Building it checks all that can be checked without the model."""

    def __init__(
        self,
        name: str,
        plates: Path | None,
        menu: Path | None,
        depth_units: float | None,
        focal_px: float | None,
        out: Path,
    ) -> None:
        sensor = None if focal_px is None else {"units_per_m": depth_units, "focal_px": focal_px}
        try:
            self.profile = Profile.model_validate({"name": name, "depth": sensor})
        except ValidationError as error:
            raise InputError(
                "A camera's name is up to 64 letters, digits, dots, dashes and underscores."
                if error.errors()[0]["loc"] == ("name",)
                else "The depth units and the focal length must be above zero."
            ) from None
        if out.exists():  # It may be the sheet itself, by a slip.
            try:
                read_profile(out)
            except InputError:
                raise InputError(f"{out} exists and is not a profile. Choose another.") from None
        self.plates = read_plates(plates) if plates else []
        self.entries = read_menu(menu) if menu else []
        self.out = out

    def run(self, eyes: Eyes) -> Iterator[str]:
        """Write the profile, and yield what was measured as lines of text."""
        if self.plates:
            yield from self._fit_camera(eyes)
        if self.entries:
            yield from self._fit_menu(eyes)
        self.out.parent.mkdir(parents=True, exist_ok=True)
        replace_text(self.out, self.profile.to_json())

    def _fit_camera(self, eyes: Eyes) -> Iterator[str]:
        sights = _see(eyes, "photo", [(plate.row, plate.photo) for plate in self.plates])
        fit = fit_camera(eyes.kitchen, sights, np.array([plate.totals for plate in self.plates]))
        self.profile = self.profile.model_copy(update={"camera": fit.camera})
        yield f"Error (PMAE) on {len(sights)} plates, each left out of its own fit:"
        yield f"  {'':14}{'no camera':>10}{'calibrated':>12}"
        for name, before in fit.before.items():
            yield f"  {name:14}{before:9.1f}%{fit.after[name]:11.1f}%"

    def _fit_menu(self, eyes: Eyes) -> Iterator[str]:
        items = [
            MenuItem(
                name=entry.name,
                serving=entry.serving,
                embedding=eyes.read(entry.name).astype(float).round(4).tolist(),
            )
            for entry in self.entries
        ]
        menu = Menu(backbone=eyes.kitchen.settings.backbone, items=items)
        rows = {photo: entry.row for entry in self.entries for photo in entry.photos}
        yield f"The menu has {len(items)} items and {len(rows)} example photos."
        if rows:
            sights = _see(eyes, "photos", [(row, photo) for photo, row in rows.items()])
            shown = np.array([[photo in e.photos for e in self.entries] for photo in rows], float)
            menu, before, after = with_examples(menu, sights, shown)
            yield (
                f"Calorie error (PMAE) on them: {before:.1f}% from the names alone, "
                f"{after:.1f}% with examples of other meals."
            )
        self.profile = self.profile.model_copy(update={"menu": menu})


def _see(eyes: Eyes, column: str, photos: Sequence[tuple[Row, Path]]) -> list[Sight]:
    shown = track(photos, "Photos", console=Console(stderr=True), transient=True)
    return [eyes.see(row, column, photo) for row, photo in shown]
