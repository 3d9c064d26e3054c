"""What a meal that looks like this one usually amounts to."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from platewise.analysis.menu import chances
from platewise.contract import NUTRIENTS, Array
from platewise.profile import MenuItem

SHARPNESS = 90.0
# Added to both sides of a ratio, so that a few calories more in a salad do not double it.
SLACK = {"mass_g": 1.0, "calories_kcal": 50.0}


class Helpings:
    def __init__(self, items: Sequence[MenuItem]) -> None:
        self.looks = np.array([item.embedding for item in items], np.float32)
        self.columns, self.slack = list(map(NUTRIENTS.index, SLACK)), np.array([*SLACK.values()])
        self.logs = np.log([[item.serving[name] for name in SLACK] for item in items] + self.slack)

    def shortfall(self, photo: Array, amounts: Array) -> float:
        """The factor that would bring `amounts` nearest to the helpings that `photo` resembles."""
        typical = chances(SHARPNESS * photo, self.looks) @ self.logs
        return float(np.exp((typical - np.log(amounts[self.columns] + self.slack)).mean()))
