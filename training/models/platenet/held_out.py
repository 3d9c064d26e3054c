"""Calibrate the amounts and their intervals, through the code that serves them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from platewise.analysis.estimate import ALL_GIVEN, ON_MENU, UNFAMILIAR, estimate
from platewise.analysis.order import Kitchen, Order
from platewise.analysis.ranges import Spread, Spreads
from platewise.analysis.servings import totals
from platewise.analysis.settings import Settings
from platewise.analysis.sight import Sight
from platewise.contract import INTERVAL_COVER, NUTRIENTS, Array
from platewise.ingredients import Listed
from platewise.profile import Camera, DepthSensor, Menu, Profile
from platewise.training.datasets import nutrition5k
from platewise.training.datasets.example import Example

# The restaurants' meals also chose the settings, so their errors flatter and need this margin.
TUNED_COVER = 0.95
# 35.9 cm above the table, where a pixel covers 5.957e-3 cm².
OVERHEAD_SENSOR = DepthSensor(
    units_per_m=nutrition5k.DEPTH_UNITS_PER_M, focal_px=35.9 / 5.957e-3**0.5
)


@dataclass(frozen=True)
class Seen:
    example: Example
    sight: Sight
    listed: list[int]


@dataclass(frozen=True)
class HeldOut:
    cameras: dict[str, tuple[float, list[Seen]]]
    """By the name of each profile, its scale and its plates."""
    pieces: list[Seen]
    restaurants: list[Seen]
    menu: Menu


@dataclass(frozen=True)
class Trial:
    """[photos, NUTRIENTS] each. A truth that the data set lacks is NaN."""

    estimates: Array
    truths: Array

    @classmethod
    def run(
        cls,
        kitchen: Kitchen,
        photos: Sequence[Seen],
        *,
        camera: bool = False,
        listed: bool = False,
        weighed: bool = False,
    ) -> Trial:
        orders = [_order(seen, camera, listed, weighed) for seen in photos]
        estimates = [
            totals(estimate(kitchen, seen.sight, order).servings)[: len(NUTRIENTS)]
            for seen, order in zip(photos, orders, strict=True)
        ]
        truths = [[seen.example.totals.get(name, np.nan) for name in NUTRIENTS] for seen in photos]
        return cls(np.array(estimates), np.array(truths))

    def pmae(self) -> float:
        return 100 * float(
            np.nanmean(np.abs(self.estimates - self.truths).mean(0) / self.truths.mean(0))
        )

    def spreads(self, cover: float = INTERVAL_COVER) -> Spreads:
        return {
            name: Spread.fit(self.estimates[:, column], self.truths[:, column], cover)
            for column, name in enumerate(NUTRIENTS)
            if not np.isnan(self.truths[:, column]).any()
        }


def _order(seen: Seen, camera: bool, listed: bool, weighed: bool) -> Order:
    return Order(
        (camera and seen.example.camera) or "",
        seen.example.totals["mass_g"] if weighed else None,
        tuple(Listed(row, None) for row in seen.listed if listed),
    )


def calibrate(
    kitchen: Kitchen, held_out: HeldOut
) -> tuple[Settings, list[Profile], dict[str, float]]:
    """The settings and the cameras' profiles, with the errors that they were fitted on."""
    cameras = {
        name: Camera(scale=scale, foods="nutrition5k", spreads={})
        for name, (scale, _) in held_out.cameras.items()
    }
    profiles = {name: Profile(name=name, camera=camera) for name, camera in cameras.items()}
    profiles[ON_MENU] = Profile(name=ON_MENU, menu=held_out.menu)

    def with_helping(factor: float) -> Kitchen:
        settings = kitchen.settings.model_copy(update={"restaurant_helping": factor})
        return Kitchen(settings, kitchen.table, profiles)

    # A meal that was photographed ten times is one piece of evidence, not ten.
    meals = list({frozenset(s.example.ingredients): s for s in held_out.restaurants}.values())
    kitchen = min(
        map(with_helping, np.arange(1, 2.01, 0.05).round(2).tolist()),
        key=lambda tried: Trial.run(tried, meals).pmae(),
    )
    plates = [seen for _, photos in held_out.cameras.values() for seen in photos]
    on_menu = [replace(s, example=replace(s.example, camera=ON_MENU)) for s in meals]
    trials = {
        "fndds, free hand": Trial.run(kitchen, plates),
        "fndds, weighed": Trial.run(kitchen, plates, weighed=True),
        "listed, free hand": Trial.run(kitchen, plates, listed=True),
        ALL_GIVEN: Trial.run(kitchen, plates, listed=True, weighed=True),
        "nutrition5k, weighed": Trial.run(kitchen, plates, camera=True, weighed=True),
        UNFAMILIAR: Trial.run(kitchen, meals),
        ON_MENU: Trial.run(kitchen, on_menu, camera=True),
    }
    spreads = {name: trial.spreads() for name, trial in trials.items()}
    spreads[UNFAMILIAR] = trials[UNFAMILIAR].spreads(TUNED_COVER)
    # Restaurants give only calories. Other totals add that error to theirs at a known weight.
    calories = spreads[UNFAMILIAR]["calories_kcal"]
    derived = {name: own.times(calories) for name, own in spreads["fndds, weighed"].items()}
    spreads[UNFAMILIAR] = derived | spreads[UNFAMILIAR]

    errors = {f"error ({name})": trial.pmae() for name, trial in trials.items()}
    errors["error (single foods, free hand)"] = Trial.run(kitchen, held_out.pieces).pmae()
    return (
        kitchen.settings.model_copy(update={"spreads": spreads}),
        [
            # A second camera has too few plates of its own to place the tails.
            _profile(kitchen, name, cameras[name], plates if at else photos)
            for at, (name, (_, photos)) in enumerate(held_out.cameras.items())
        ],
        errors,
    )


def _profile(kitchen: Kitchen, name: str, camera: Camera, plates: list[Seen]) -> Profile:
    spreads = {
        "spreads": Trial.run(kitchen, plates, camera=True).spreads(),
        "listed_spreads": Trial.run(kitchen, plates, camera=True, listed=True).spreads(),
    }
    sensor = OVERHEAD_SENSOR if name.endswith("overhead") else None
    return Profile(name=name, camera=camera.model_copy(update=spreads), depth=sensor)
