"""How much food there is, from the best evidence that a request has."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from platewise.analysis import plating
from platewise.analysis.order import Kitchen, Order
from platewise.analysis.portions import free_hand
from platewise.analysis.ranges import Spreads
from platewise.analysis.servings import Serving, totals, weighing
from platewise.analysis.sight import Sight
from platewise.errors import InputError
from platewise.foods import COLUMNS, MASS, FoodTable
from platewise.profile import Camera
from platewise.report import Basis

UNFAMILIAR = "unfamiliar, free hand"
ON_MENU = "menu"
ALL_GIVEN = "listed, weighed"


@dataclass(frozen=True)
class Estimate:
    servings: list[Serving]
    table: FoodTable
    basis: Basis
    spreads: Spreads
    weighed_spreads: Spreads
    """For the foods whose name and grams the user gave."""

    def bounds(self, nutrient: str) -> tuple[float, float] | None:
        """The 90% interval of a total, where one was calibrated."""
        column, low, high = COLUMNS.index(nutrient), 0.0, 0.0
        for weighed, spreads in ((False, self.spreads), (True, self.weighed_spreads)):
            part = [serving for serving in self.servings if serving.weighed == weighed]
            value = float(totals(part)[column])
            if not part or (column == MASS and (weighed or self.basis == "given_weight")):
                low, high = low + value, high + value
            elif nutrient in spreads:
                below, above = spreads[nutrient].bounds(value)
                low, high = low + below, high + above
            else:
                return None
        return low, high


def evidence(order: Order, camera: Camera | None) -> str:
    """The name under which training kept the spreads for this kind of request."""
    foods = "listed" if order.listed else camera.foods if camera else "fndds"
    return f"{foods}, {'weighed' if order.weight_g else 'free hand'}"


def estimate(kitchen: Kitchen, sight: Sight, order: Order) -> Estimate:
    profile, known = kitchen.profile(order.camera), kitchen.settings.spreads
    camera, menu = profile.camera if profile else None, kitchen.menus.get(order.camera)
    table = menu.table if menu else kitchen.table
    rows = [item.row for item in order.listed]
    basis: Basis
    if menu:
        servings = menu.servings(sight, rows)
        basis, spreads = "menu", menu.spreads or known.get(ON_MENU, {})
        if camera and not np.isnan(mass_g := totals(servings)[MASS]):
            factor = camera.scale * float(sight.grams.sum()) / mass_g
            servings = [serving.times(factor) for serving in servings]
            basis, spreads = "known_camera", camera.spreads | spreads
    elif camera:
        servings = [s.times(camera.scale) for s in _plated(kitchen, sight, rows, camera)]
        basis, spreads = "known_camera", (order.listed and camera.listed_spreads) or camera.spreads
    else:
        servings = free_hand(sight, kitchen, rows)
        familiar, strange = known.get(evidence(order, None), {}), known.get(UNFAMILIAR, {})
        spreads = {
            name: spread.toward(familiar[name], float(sight.familiarity[0]))
            for name, spread in strange.items()
        }
        basis = "typical_portion"

    for at, item in enumerate(order.listed):
        if item.mass_g:
            servings[at] = _with_grams(servings[at], table).weighing(item.mass_g)
    if order.weight_g:
        servings = weighing([_with_grams(serving, table) for serving in servings], order.weight_g)
        spreads = spreads if menu else known.get(evidence(order, camera), {})
    if order.weight_g or all(serving.weighed for serving in servings):
        basis = "given_weight"
    return Estimate(servings, table, basis, spreads, known.get(ALL_GIVEN, {}))


def _plated(kitchen: Kitchen, sight: Sight, rows: list[int], camera: Camera) -> list[Serving]:
    if rows:
        return plating.by_list(sight, kitchen.table, rows, kitchen.trained)
    if camera.foods == "nutrition5k":
        return plating.by_ingredient(sight, kitchen.table, kitchen.trained)
    sight = plating.with_second_opinion(sight, kitchen.table, kitchen.trained)
    return plating.by_region(sight, kitchen.table, plating.region_overlap(sight, kitchen.table))


def _with_grams(serving: Serving, table: FoodTable) -> Serving:
    if np.isnan(serving.amounts[MASS]):
        raise InputError(
            f"The menu gives no grams for {table.names[serving.rows[0]]!r}, so a weight cannot be "
            "turned into servings. Leave the weight out, or add mass_g to the menu."
        )
    return serving
