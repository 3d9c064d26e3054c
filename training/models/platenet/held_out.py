"""Calibrate the amounts and their intervals, through the code that serves them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from platewise.analysis.estimate import estimate, evidence
from platewise.analysis.order import Kitchen, Order
from platewise.analysis.ranges import Spread, Spreads
from platewise.analysis.servings import totals
from platewise.analysis.settings import Settings
from platewise.analysis.sight import Sight
from platewise.contract import NUTRIENTS, Array
from platewise.ingredients import Listed
from platewise.profile import Camera, DepthSensor, Menu, Profile
from platewise.training.datasets import nutrition5k
from platewise.training.datasets.example import Example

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
        cls, kitchen: Kitchen, photos: Sequence[Seen], *, camera: bool, listed: bool, weighed: bool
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

    def spreads(self) -> Spreads:
        return {
            name: Spread.fit(self.estimates[:, column], self.truths[:, column])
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
    kitchen.profiles = {name: Profile(name=name, camera=c) for name, c in cameras.items()}
    plates = [seen for _, photos in held_out.cameras.values() for seen in photos]
    spreads: dict[str, Spreads] = {}
    errors: dict[str, float] = {}

    for camera, listed, weighed in [
        (False, False, False), (False, True, False), (False, False, True),
        (True, False, True), (True, True, True),
    ]:  # fmt: skip
        trial = Trial.run(kitchen, plates, camera=camera, listed=listed, weighed=weighed)
        order = _order(plates[0], camera, listed, weighed)
        name = evidence(order, cameras.get(order.camera))
        spreads[name], errors[name] = trial.spreads(), trial.pmae()
    for name, photos in (("pieces", held_out.pieces), ("restaurants", held_out.restaurants)):
        errors[name] = Trial.run(kitchen, photos, camera=False, listed=False, weighed=False).pmae()

    profiles: list[Profile] = []
    for name, (_, photos) in held_out.cameras.items():
        # The second camera has too few plates of its own to place the tails.
        photos = photos if not profiles else plates
        alone, with_list = (
            Trial.run(kitchen, photos, camera=True, listed=listed, weighed=False).spreads()
            for listed in (False, True)
        )
        profiles.append(
            Profile(
                name=name,
                camera=cameras[name].model_copy(
                    update={"spreads": alone, "listed_spreads": with_list}
                ),
                depth=OVERHEAD_SENSOR if name.endswith("overhead") else None,
            )
        )
    return kitchen.settings.model_copy(update={"spreads": spreads}), profiles, errors
