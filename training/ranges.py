"""The range of values that each linear layer sees, from which export builds INT8 without data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn


@torch.no_grad()
def record_ranges(module: nn.Module, batches: Iterable[Sequence[Tensor]]) -> dict[str, Tensor]:
    """By layer name, the lowest and the highest value of each input channel: [2, channels]."""
    ranges: dict[str, Tensor] = {}

    def widen(name: str, _layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if inputs[0].dim() < 3:  # One vector a photo costs too little to be worth the error.
            return
        values = inputs[0].flatten(0, -2).float().cpu()
        values = torch.cat([values, ranges[name]]) if name in ranges else values
        ranges[name] = torch.stack([values.amin(0), values.amax(0)])

    hooks = [
        layer.register_forward_pre_hook(partial(widen, name))
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Linear)
    ]
    try:
        for batch in batches:
            module(*batch)
    finally:
        for hook in hooks:
            hook.remove()
    return ranges
