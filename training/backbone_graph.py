"""A backbone as a step of an ensemble, with the ranges that INT8 needs."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, Subset

from platewise.training.graph import Graph
from platewise.training.ranges import record_ranges
from platewise.training.tuning import merge_adapters

RANGE_EXAMPLES = 64


class BackboneStep(nn.Module):
    """Merges the backbone's adapters, so take its trained state first."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        merge_adapters(backbone)
        self.backbone = backbone
        self.eval()

    def forward(self, inputs: Tensor) -> tuple[Tensor]:
        return (self.backbone(inputs),)

    def ranges(self, examples: Dataset[tuple[Tensor, ...]]) -> dict[str, Tensor]:
        rows = range(len(examples))  # type: ignore[arg-type]
        spread = Subset(examples, rows[:: max(1, len(rows) // RANGE_EXAMPLES)])
        return record_ranges(self, DataLoader(spread, batch_size=8))

    def graph(
        self, inputs: dict[str, Tensor], output: str, ranges: dict[str, Tensor]
    ) -> tuple[Graph, Tensor]:
        """The graph, and its output for the sample `inputs`."""
        with torch.no_grad():
            (features,) = self(*inputs.values())
        return Graph(self, inputs, (output,), heavy=True, ranges=ranges), features
