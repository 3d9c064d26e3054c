"""The amount of food in a photo that was taken free-hand.

The weighing head reads a scale from the plate and the food, and does it well on photos like the
weighed ones that taught it. Those hold small helpings and no soup. So the less familiar a photo
is, the more its amount leans toward the usual portions. A meal is then scaled up to a restaurant's,
and drawn toward the typical helping of the meals that it looks like.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from platewise.analysis.order import Kitchen
from platewise.analysis.plating import (
    by_list,
    by_region,
    portions_of,
    region_overlap,
    with_second_opinion,
)
from platewise.analysis.servings import Serving, totals
from platewise.analysis.sight import Sight

# The usual portion's weight in the geometric mean, for an unfamiliar and for a familiar photo.
PORTION_WEIGHT = (0.4, 0.1)
# The same for a typical helping, in a meal that is wholly unfamiliar.
HELPING_WEIGHT = 0.7
# What We Eat in America's categories of meat and fish, of beans, mixed dishes and grains, and of
# vegetables. Nothing shows that fruit, eggs, snacks, sweets or drinks are larger in a restaurant.
IS_MEAL = np.isin(range(10_000), np.r_[2000:2500, 2600:2804, 3000:4500, 6400:7000])


def free_hand(sight: Sight, kitchen: Kitchen, listed: Sequence[int]) -> list[Serving]:
    table, familiarity = kitchen.table, float(sight.familiarity[0])
    sight = with_second_opinion(sight, table, kitchen.trained)
    grams = sight.region_grams.sum(1) + 1e-9
    likeness = region_overlap(sight, table)
    usual_g = portions_of(grams, likeness) * np.exp(
        (sight.likelihood * np.log(table.portions_g[sight.likely])).sum(1)
    )

    weight = np.interp(familiarity, (0, 1), PORTION_WEIGHT)
    blended_g = (grams * sight.free_scale) ** (1 - weight) * usual_g**weight
    is_meal = (sight.likelihood * IS_MEAL[table.categories[sight.likely]]).sum(1)
    helping = kitchen.settings.restaurant_helping ** (is_meal * (1 - familiarity))
    factors = blended_g * helping / grams
    if listed:
        unscaled = by_list(sight, table, listed, kitchen.trained)
        servings = [each.times(float(factors @ sight.regions @ each.where)) for each in unscaled]
    else:
        servings = by_region(sight, table, likeness, factors)
    if kitchen.helpings is None:
        return servings
    shortfall = kitchen.helpings.shortfall(sight.embeddings[0], totals(servings))
    pull = HELPING_WEIGHT * (1 - familiarity) * float(grams @ is_meal / grams.sum())
    return [serving.times(shortfall**pull) for serving in servings]
