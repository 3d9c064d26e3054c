"""The amount of food in a photo that was taken free-hand.

The weighing head reads a scale from the plate and the food, and does it well on photos like the
weighed ones that taught it. Those hold small helpings and no soup. So the less familiar a photo
is, the more its amount leans toward the usual portions, and a meal is scaled up to a restaurant's.
"""

from __future__ import annotations

import numpy as np

from platewise.analysis.order import Kitchen
from platewise.analysis.plating import region_overlap
from platewise.analysis.servings import Serving
from platewise.analysis.sight import Sight

# The usual portion's weight in the geometric mean, for an unfamiliar and for a familiar photo.
PORTION_WEIGHT = (0.4, 0.1)
# A food with less of the plate than this is taken for part of a portion.
WHOLE_PORTION_SHARE = 0.25
# What We Eat in America's categories of meat and fish, of beans, mixed dishes and grains, and of
# vegetables. Nothing shows that fruit, eggs, snacks, sweets or drinks are larger in a restaurant.
MEALS = np.r_[2000:2500, 2600:2804, 3000:4500, 6400:7000]


def free_hand(servings: list[Serving], sight: Sight, kitchen: Kitchen) -> list[Serving]:
    table, familiarity = kitchen.table, float(sight.familiarity[0])
    grams = sight.region_grams.sum(1) + 1e-9
    shares = grams / grams.sum()
    # Regions of one food divide one portion among them.
    of_portion = shares / np.maximum(region_overlap(sight, table) @ shares, WHOLE_PORTION_SHARE)
    usual_g = of_portion * np.exp(
        (sight.likelihood * np.log(table.portions_g[sight.likely])).sum(1)
    )

    weight = np.interp(familiarity, (0, 1), PORTION_WEIGHT)
    blended_g = (grams * sight.free_scale) ** (1 - weight) * usual_g**weight
    is_meal = (sight.likelihood * np.isin(table.categories[sight.likely], MEALS)).sum(1)
    helping = kitchen.settings.restaurant_helping ** (is_meal * (1 - familiarity))
    by_patch = (blended_g * helping / grams) @ sight.regions
    return [serving.times(float(serving.where @ by_patch)) for serving in servings]
