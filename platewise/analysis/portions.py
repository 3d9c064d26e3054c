"""The amount of food in a photo that was taken free-hand."""

from __future__ import annotations

from platewise.analysis.order import Kitchen
from platewise.analysis.servings import Serving
from platewise.analysis.sight import Sight


def free_hand(servings: list[Serving], sight: Sight, kitchen: Kitchen) -> list[Serving]:
    return [serving.times(float(sight.free_scale[0])) for serving in servings]
