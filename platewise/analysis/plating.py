"""Three ways to tell what is on a plate. Each gives grams as under the side camera."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from platewise.analysis.servings import Serving
from platewise.analysis.sight import Sight
from platewise.contract import Array
from platewise.foods import CALORIES, FoodTable

# An ingredient is reported if it has this much of the plate's mass or of its calories.
REPORTED_SHARE = 0.04
# Regions are one food if their chances of each category of food overlap this much.
SAME_FOOD = 0.3
# A region with less of the plate than this is a crumb of another.
LEAST_SHARE = 0.1
# A food with less of the plate than this is taken for part of a portion.
WHOLE_PORTION_SHARE = 0.2
# The power on a name's probability. At 1, a doubt between two names swings with a file's noise.
TEMPER = 0.7
# How far the weighing head misses a region's calories per gram, as a logarithm, in an unfamiliar
# and in a familiar photo.
DENSITY_ERROR = (0.7, 0.4)
# Added to calories per gram, so that lettuce and tomato do not count as far apart.
DENSITY_SLACK = 0.3


def with_second_opinion(sight: Sight, table: FoodTable, trained: Array) -> Sight:
    """Where a region's name is in doubt, prefer the foods as rich as the weighing head finds it."""
    per_gram, grams = table.per_unit[:, CALORIES], sight.regions @ sight.grams + 1e-9
    weighed = grams @ per_gram[trained] / grams.sum(1)
    misses = np.log((per_gram[sight.likely] + DENSITY_SLACK) / (weighed[:, None] + DENSITY_SLACK))
    error = np.interp(sight.familiarity[0], (0, 1), DENSITY_ERROR)
    odds = sight.likelihood**TEMPER * np.exp(-np.square(misses / error) / 2)
    return replace(sight, likelihood=odds / odds.sum(1, keepdims=True))


def by_ingredient(sight: Sight, table: FoodTable, trained: Array) -> list[Serving]:
    """The cafeteria ingredients that each patch was trained to weigh. `trained` are their rows."""
    grams = sight.grams.sum(0) + 1e-9
    calories = grams * table.per_unit[trained, CALORIES] + 1e-9
    weight = np.maximum(grams / grams.sum(), calories / calories.sum())
    (kept,) = np.nonzero(weight >= min(REPORTED_SHARE, weight.max()))
    # A trace of anything else counts toward the main food under it, so the totals lose nothing.
    home = (sight.grams.T @ sight.grams[:, kept]).argmax(1)
    home[kept] = range(len(kept))
    return [
        Serving.mixed(table, trained[own], grams[own], sight.grams[:, own].sum(1))
        for own in (home == at for at in range(len(kept)))
    ]


def by_region(
    sight: Sight, table: FoodTable, likeness: Array, factors: Array | float = 1.0
) -> list[Serving]:
    """Any of FNDDS's foods, named region by region.

    `likeness` is their `region_overlap`. `factors` scale the regions before they are joined, so
    that joining never changes a total.
    """
    where = sight.region_grams
    grams = where.sum(1)
    units = (grams * factors)[:, None] * sight.likelihood
    return [
        Serving.mixed(table, sight.likely[own], units[own], where[own].sum(0))
        for own in same_foods(grams, likeness, SAME_FOOD, LEAST_SHARE)
    ]


def region_overlap(sight: Sight, table: FoodTable) -> Array:
    """[regions, regions] From 0 to 1: how alike two regions' chances of each category are."""
    kinds = table.categories[sight.likely]
    is_kind = kinds[..., None] == np.unique(kinds)
    return overlap((sight.likelihood[:, None] @ is_kind)[:, 0])


def overlap(chances: Array) -> Array:
    """[regions, kinds] → [regions, regions]: the probability that two regions share."""
    shared: Array = np.minimum(chances[:, None], chances).sum(-1)
    return shared


def portions_of(grams: Array, likeness: Array) -> Array:
    """How much of a portion each region is. Regions of one food divide one among them."""
    shares = grams / grams.sum()
    portions: Array = shares / np.maximum(likeness @ shares, WHOLE_PORTION_SHARE)
    return portions


def same_foods(grams: Array, likeness: Array, same: float, least_share: float) -> list[list[int]]:
    """Group the regions. From the largest down, each joins a group like it, as does any crumb."""
    groups: list[list[int]] = []
    for region in np.argsort(-grams, kind="stable").tolist():
        nearest = max(groups, key=lambda group: likeness[region, group].mean(), default=None)
        is_crumb = grams[region] < least_share * grams.sum()
        if nearest and (is_crumb or likeness[region, nearest].mean() >= same):
            nearest.append(region)
        else:
            groups.append([region])
    return groups


def by_list(sight: Sight, table: FoodTable, rows: Sequence[int], trained: Array) -> list[Serving]:
    """The user's foods and no others, in the user's order."""
    where = sight.listed_grams[:, : len(rows)].T + 1e-9
    if not np.isin(rows, trained).all():
        # The weighing head has only a name to go on, so the regions and the portions get a vote.
        grams = where.sum(0)
        matched = sight.listed_likelihood[:, : len(rows)].T @ sight.regions
        usual = table.portions_g[list(rows), None] / table.portions_g[list(rows)].sum()
        where = (where + grams * (matched + usual)) / 3
    return [
        Serving.mixed(table, np.array([row]), patches.sum(keepdims=True), patches)
        for row, patches in zip(rows, where, strict=True)
    ]
