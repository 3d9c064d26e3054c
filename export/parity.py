"""Whether a converted graph still computes what PyTorch does."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from platewise.contract import Array, Tensors
from platewise.export.bundle import Precision
from platewise.handlers.batches import Forward, batch_size

TOLERANCE: dict[Precision, float] = {"int8": 0.4, "bf16": 0.15, "fp16": 0.1, "fp32": 0.001}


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
        np.savez(path, **arrays)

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
    has frozen. Rounding moves a few vectors far, such as tokens on the point of merging, so the
    worst quarter of a sample's is forgiven, and the median sample counts. A NaN never is.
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
    return float(
        np.median([_sample_distance(*pair) for pair in zip(actual, expected, strict=True)])
    )


def _sample_distance(actual: Array, expected: Array) -> float:
    if np.issubdtype(expected.dtype, np.integer):
        return float((actual != expected).mean())  # An index is right or wrong, never near.
    # Vectors along the last axis, such as tokens. Padding that is zero in both proves nothing.
    pairs = np.nan_to_num(np.stack([actual, expected]), posinf=0, neginf=0).astype(np.float64)
    pairs = pairs.reshape(2, -1, expected.shape[-1])
    actual, expected = pairs[:, pairs.any(axis=(0, 2))]
    if not len(expected):
        return 0.0
    gap = np.quantile(np.linalg.norm(actual - expected, axis=1), 0.75, method="higher")
    return float(gap / (np.sqrt((expected**2).sum(axis=1).mean()) + 1e-12))
