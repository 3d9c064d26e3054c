"""The report and the maps for one photo."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from platewise.analysis.estimate import Estimate, estimate
from platewise.analysis.order import Kitchen, Order
from platewise.analysis.servings import Serving, totals
from platewise.analysis.sight import Sight
from platewise.contract import DEFAULT_ENSEMBLE, NUTRIENTS, Array
from platewise.foods import COLUMNS, FoodTable
from platewise.report import Alternative, Ingredient, Report, Total
from platewise.volume import volume_ml

DISHES_REPORTED = 5
ALTERNATIVES_REPORTED = 4
# A patch shows food if it has this share of the grams of the heavy patches.
FOOD_SHARE = 0.2


@dataclass(frozen=True)
class Answer:
    report: Report
    nutrition: Array
    heatmap: Array
    food_map: Array


def answer(
    kitchen: Kitchen, sight: Sight, order: Order, depth_m: Array | None, version: str
) -> Answer:
    grams = sight.patch_grams
    grid = (math.isqrt(len(grams)),) * 2
    # Someone who lists the ingredients knows better than the model whether it is food.
    is_food = bool(sight.foodness[0] > 0 or order.listed)
    report: Report = {
        "is_food": is_food,
        "dish": [],
        "nutrition": None,
        "ingredients": [],
        "model": {"name": DEFAULT_ENSEMBLE, "version": version},
    }
    if not is_food:
        nothing = np.full((len(NUTRIENTS), *grid), np.nan, np.float32)
        return Answer(report, nothing[:, 0, 0].copy(), nothing, np.full(grid, -1, np.int32))

    found = estimate(kitchen, sight, order)
    servings = sorted(found.servings, key=lambda serving: -serving.amounts[0])
    report["dish"] = [
        {"name": kitchen.settings.dishes[row], "probability": round(float(sight.dishes[row]), 4)}
        for row in np.argsort(-sight.dishes, kind="stable")[:DISHES_REPORTED]
    ]
    report["nutrition"] = _nutrition(found)
    report["ingredients"] = [_ingredient(serving, found.table) for serving in servings]
    report["basis"] = found.basis

    on_food = (grams >= FOOD_SHARE * np.sort(grams)[-4:].mean()).reshape(grid)
    profile = kitchen.profile(order.camera)
    if depth_m is not None and profile and profile.depth:
        focal = profile.depth.focal_px / depth_m.shape[1]
        report["volume_ml"] = round(volume_ml(depth_m, focal, on_food), 1)

    amounts = np.array([serving.amounts[: len(NUTRIENTS)] for serving in servings])
    where = np.array([serving.where for serving in servings])
    owner = (where * (where @ grams)[:, None] / (where**2).sum(1)[:, None]).argmax(0)
    return Answer(
        report,
        amounts.sum(0).astype(np.float32),
        (amounts.T @ where).reshape(-1, *grid).astype(np.float32),
        np.where(on_food, owner.reshape(grid), -1).astype(np.int32),
    )


def _known(amounts: Array) -> dict[str, float]:
    return {name: x for name, x in zip(COLUMNS, amounts.tolist(), strict=True) if not math.isnan(x)}


def _nutrition(found: Estimate) -> dict[str, Total]:
    nutrition: dict[str, Total] = {}
    for name, value in _known(totals(found.servings)).items():
        nutrition[name] = total = Total(value=round(value, 1))
        if bounds := found.bounds(name):
            total["low"], total["high"] = round(bounds[0], 1), round(bounds[1], 1)
    return nutrition


def _ingredient(serving: Serving, table: FoodTable) -> Ingredient:
    first, *others = serving.rows[: 1 + ALTERNATIVES_REPORTED].tolist()
    alternatives = [
        Alternative(id=table.ids[row], name=table.names[row], probability=round(share, 3))
        for row, share in zip(others, serving.shares[1:].tolist(), strict=False)
        if share >= 0.01
    ]
    amounts = {name: round(value, 1) for name, value in _known(serving.amounts).items()}
    described = {"id": table.ids[first], "name": table.names[first], **amounts}
    return cast("Ingredient", {**described, "alternatives": alternatives})
