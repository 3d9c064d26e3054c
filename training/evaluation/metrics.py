"""The measures. Each takes arrays, and gives a percentage unless it says otherwise."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics import f1_score

from platewise.contract import Array

RESAMPLES = 1000
CALIBRATION_BINS = 15


def mae(predicted: Array, true: Array) -> float:
    """In the nutrient's own unit."""
    return float(np.abs(predicted - true).mean())


def pmae(predicted: Array, true: Array) -> float:
    """The mean absolute error over the mean true value, averaged over any columns."""
    errors = np.nanmean(np.abs(predicted - true), 0)
    return float(np.mean(100 * errors / np.maximum(np.nanmean(true, 0), 1e-9)))


def correlation(predicted: Array, true: Array) -> float | None:
    """Pearson's, from -1 to 1. A constant has none."""
    return float(np.corrcoef(predicted, true)[0, 1]) if predicted.std() and true.std() else None


def macro_f1(predicted: Sequence[str], true: Sequence[str]) -> float:
    dishes = sorted(set(true))
    return 100 * float(f1_score(true, predicted, labels=dishes, average="macro", zero_division=0))


def calibration_error(confidence: Array, right: Array) -> float:
    """How far the top probability is from the share that is right, in bins of equal width."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return 100 * float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def interval(measure: Callable[..., float], groups: Sequence[str], *columns: Array) -> list[float]:
    """The 95% bootstrap interval. It draws whole groups, as photos of one plate err together."""
    _, group_of = np.unique(groups, return_inverse=True)
    count, rows, random = group_of.max() + 1, np.arange(len(groups)), np.random.default_rng(0)
    values = []
    for _ in range(RESAMPLES):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        drawn = np.repeat(rows, times[group_of])
        values.append(measure(*(column[drawn] for column in columns)))
    return [float(bound) for bound in np.nanpercentile(values, [2.5, 97.5])]
