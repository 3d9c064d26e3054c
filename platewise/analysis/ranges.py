"""90% intervals, by split conformal prediction on the ratio of the truth to the estimate."""

from __future__ import annotations

import math

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from platewise.contract import INTERVAL_COVER, Array


class Spread(BaseModel):
    """Bounds on (truth + slack) / (estimate + slack). The slack keeps a range around zero open."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    low: PositiveFloat
    high: PositiveFloat
    slack: PositiveFloat

    @classmethod
    def fit(cls, estimates: Array, truths: Array, cover: float = INTERVAL_COVER) -> Spread:
        """From held-out pairs. Too few to reach `cover` give their widest ratios."""
        slack = max(0.15 * float(truths.mean()), 1e-3)
        ratios = np.sort((truths + slack) / (estimates + slack))
        outside = math.floor((len(ratios) + 1) * (1 - cover) + 1e-9) - 1
        inside = len(ratios) - max(outside, 0)
        # The two tails share what may be left out. The estimate itself is always inside.
        start = (len(ratios) - inside) // 2
        low, high = ratios[start], ratios[start + inside - 1]
        return cls(low=min(float(low), 1), high=max(float(high), 1), slack=slack)

    def times(self, other: Spread) -> Spread:
        """Both errors at once. Independent ratios add in quadrature on a log scale."""
        low = -math.hypot(math.log(self.low), math.log(other.low))
        high = math.hypot(math.log(self.high), math.log(other.high))
        return Spread(low=math.exp(low), high=math.exp(high), slack=self.slack)

    def toward(self, other: Spread, share: float) -> Spread:
        return Spread(
            low=self.low + share * (other.low - self.low),
            high=self.high + share * (other.high - self.high),
            slack=self.slack + share * (other.slack - self.slack),
        )

    def bounds(self, estimate: float) -> tuple[float, float]:
        padded = estimate + self.slack
        return max(0.0, padded * self.low - self.slack), padded * self.high - self.slack


Spreads = dict[str, Spread]
"""By nutrient."""
