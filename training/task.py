"""What the training loop needs from a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from torch import Tensor, nn
from torch.utils.data import Dataset

from platewise.training.checkpoint import Checkpoint

Batch: TypeAlias = dict[str, Tensor]
Scores: TypeAlias = dict[str, float]


@dataclass(frozen=True)
class Task:
    module: nn.Module
    """Maps a batch to a dict of outputs, each with a leading batch dimension."""
    train: Dataset[Batch]
    """Draws its augmentations from torch's generator, which the loop seeds for each epoch."""
    validation: Dataset[Batch]
    loss: Callable[[Batch, Batch], Tensor]
    """Of the outputs and the batch."""
    labels: tuple[str, ...]
    """The keys of a batch that `score` and `finish` read."""
    score: Callable[[Batch], Scores]
    """Of the outputs and labels of the whole validation set. The lowest `error` is kept."""
    finish: Callable[[Batch], Checkpoint]
    """Takes the same, once `module` is on the CPU with its best weights, and fits calibrations."""
