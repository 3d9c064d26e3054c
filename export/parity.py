"""Whether a converted graph still computes what PyTorch does."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from platewise.contract import Array, Tensors
from platewise.export.bundle import Precision
from platewise.handlers.batches import Forward, batch_size

TOLERANCE: dict[Precision, float] = {"int8": 0.25, "bf16": 0.1, "fp16": 0.01, "fp32": 0.001}


@dataclass(frozen=True)
class Samples:
    """A batch of inputs to one graph, and PyTorch's outputs for it in FP32."""

    inputs: Tensors
    outputs: Tensors
    comparable: Forward = dict
    """Undoes any reordering of the outputs that rounding alone may cause."""

    def save(self, path: Path) -> None:
        sides = {"inputs": self.inputs, "outputs": self.outputs}
        arrays = {f"{side}.{n}": a for side, tensors in sides.items() for n, a in tensors.items()}
        np.savez(path, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path, comparable: Forward = dict) -> Samples:
        sides: dict[str, Tensors] = {"inputs": {}, "outputs": {}}
        with np.load(path) as arrays:
            for key, array in arrays.items():
                side, _, name = key.partition(".")
                sides[side][name] = array
        return cls(sides["inputs"], sides["outputs"], comparable)


def error(forward: Forward, samples: Samples) -> float:
    """The relative error of the worst output, for the typical sample.

    The first sample runs alone and the rest as a batch, which exposes a batch size that tracing
    has frozen. The median forgives the odd sample on which a discrete choice, such as which tokens
    to merge, tips the other way. A broken graph is wrong on most, and a NaN is never forgiven.
    """
    parts = [
        samples.comparable(forward({name: tensor[rows] for name, tensor in samples.inputs.items()}))
        for rows in (slice(1), slice(1, batch_size(samples.inputs)))
    ]
    return max(
        _distance(np.concatenate([part[name] for part in parts]), expected)
        for name, expected in samples.comparable(samples.outputs).items()
    )


def _distance(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape or (np.isfinite(actual) != np.isfinite(expected)).any():
        return math.inf
    actual, expected = (np.where(np.isfinite(a), a, 0) for a in (actual, expected))
    actual, expected = (a.reshape(len(a), -1) for a in (actual, expected))
    if np.issubdtype(expected.dtype, np.integer):
        # Indices are right or wrong, never near.
        return float(np.median((actual != expected).mean(axis=1)))
    gap = np.linalg.norm(actual.astype(np.float64) - expected, axis=1)
    return float(np.median(gap / (np.linalg.norm(expected.astype(np.float64), axis=1) + 1e-12)))
