"""What export needs from a trained model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor, nn


@dataclass(frozen=True)
class Graph:
    """One neural step of an ensemble. Only its batch dimension varies."""

    module: nn.Module
    """Takes the inputs by position, and returns a tuple of FP32 or INT32 tensors."""
    inputs: dict[str, Tensor]
    """A batch of two by tensor name. Photos are `uint8` [batch, height, width, 3]."""
    outputs: tuple[str, ...]
    heavy: bool = False
    """Whether it is a pretrained network, where a CPU gains from lower precision."""
    bears_bf16: bool = False
    """Whether a graph that is not heavy may run in BF16 too."""
    ranges: dict[str, Tensor] = field(default_factory=dict)
    """What `record_ranges` gave for `module`. Without them, it is not tried in INT8."""
    steady: bool = False
    """Whether INT8 should keep like inputs alike, at some cost in nearness to FP32."""
    comparable: Callable[[Sequence[Tensor]], Sequence[Tensor]] = tuple
    """What a parity check compares, where rounding alone may reorder the raw outputs."""


class Servable(Protocol):
    @property
    def ensemble(self) -> str: ...

    def graphs(self) -> dict[str, Graph]:
        """The neural steps, ready for inference, by their names in `model_repository/`."""

    def assets(self) -> dict[str, bytes]:
        """The files that the Python steps read, by their paths in a step's version folder."""
