"""A fixed camera, from plates that were weighed under it. It differs from another by one factor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from platewise import sheets
from platewise.analysis.estimate import estimate, evidence
from platewise.analysis.order import Kitchen, Order
from platewise.analysis.ranges import Spread, Spreads
from platewise.analysis.servings import totals
from platewise.analysis.sight import Sight
from platewise.contract import MAX_WEIGHT_G, NUTRIENTS, Array
from platewise.errors import InputError
from platewise.foods import MASS
from platewise.profile import Camera, Profile

LEAST_PLATES = 10


@dataclass(frozen=True)
class Plate:
    row: sheets.Row
    photo: Path
    totals: list[float]
    """In the order of NUTRIENTS, NaN where the sheet gives none."""


@dataclass(frozen=True)
class CameraFit:
    camera: Camera
    before: dict[str, float]
    """The PMAE of each labelled nutrient with no camera named."""
    after: dict[str, float]
    """The same with the profile, each plate being left out of the fit that it is scored on."""


def read_plates(path: Path) -> list[Plate]:
    plates: dict[Path, Plate] = {}
    for row in sheets.read(path, {**sheets.PHOTO, **sheets.TOTALS}, required=["photo", "mass_g"]):
        photo, values = row.path("photo"), {name: row.number(name) for name in NUTRIENTS}
        if not 0 < (values["mass_g"] or 0) <= MAX_WEIGHT_G:
            raise row.error("mass_g", f"a plate weighs above 0 and at most {MAX_WEIGHT_G} g")
        for name, value in values.items():
            if value is not None and value < 0:
                raise row.error(name, "cannot be negative")
        if photo is None or photo in plates:
            raise row.error("photo", "this photo is already on an earlier row")
        plates[photo] = Plate(row, photo, [np.nan if x is None else x for x in values.values()])
    if len(plates) < LEAST_PLATES:
        raise InputError(f"{path} has {len(plates)} plates. Weigh {LEAST_PLATES} or more.")
    return list(plates.values())


def fit_camera(kitchen: Kitchen, sights: Sequence[Sight], truths: Array) -> CameraFit:
    """`truths` is [plates, NUTRIENTS]."""
    labelled = (~np.isnan(truths)).sum(0) >= LEAST_PLATES

    def pmae(estimates: Array) -> dict[str, float]:
        errors = np.abs(estimates - truths)
        return {
            name: 100 * float(np.nansum(errors[:, at]) / max(np.nansum(truths[:, at]), 1e-9))
            for at, name in enumerate(NUTRIENTS)
            if labelled[at]
        }

    def totals_under(camera: Camera | None) -> Array:
        trial = Kitchen(kitchen.settings, kitchen.table, {"it": Profile(name="it", camera=camera)})
        found = [estimate(trial, sight, Order("it")).servings for sight in sights]
        return np.array([totals(servings)[: len(NUTRIENTS)] for servings in found])

    def fit(foods: Literal["fndds", "nutrition5k"]) -> CameraFit:
        unit = Camera(scale=1, foods=foods, spreads={})
        raw = totals_under(unit)
        seen_g, true_g = raw[:, MASS], truths[:, MASS]
        left_out = [best_scale(*np.delete([seen_g, true_g], at, 1)) for at in range(len(raw))]
        held = raw * np.array(left_out)[:, None]
        spreads: Spreads = {
            name: Spread.fit(held[known, at], truths[known, at])
            for at, (name, known) in enumerate(zip(NUTRIENTS, ~np.isnan(truths).T, strict=True))
            if labelled[at]
        }
        # Without labels, a nutrient has the error that remains with a known weight, and the mass's.
        weighed = kitchen.settings.spreads[evidence(Order(weight_g=1), unit)]
        spreads = {name: weighed[name].times(spreads["mass_g"]) for name in NUTRIENTS} | spreads
        camera = Camera(scale=best_scale(seen_g, true_g), foods=foods, spreads=spreads)
        return CameraFit(camera, before, pmae(held))

    before = pmae(totals_under(None))
    # FNDDS knows far more foods, so the cafeteria's ingredients have to earn their place.
    general, cafeteria = fit("fndds"), fit("nutrition5k")
    return (
        cafeteria if sum(cafeteria.after.values()) < 0.95 * sum(general.after.values()) else general
    )


def best_scale(seen: Array, true: Array) -> float:
    """The factor with the least absolute error, which is a weighted median of the ratios."""
    ratios = true / seen
    order = np.argsort(ratios)
    return float(ratios[order][np.searchsorted(np.cumsum(seen[order]), seen.sum() / 2)])
