"""The range of values that each layer sees, from which export builds INT8 without data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn


def _gains_from_int8(layer: nn.Module) -> bool:
    """A convolution of the pixels themselves, or of each channel alone, does too little work."""
    if isinstance(layer, nn.Conv2d):
        return layer.groups == 1 and layer.in_channels > 3
    return isinstance(layer, nn.Linear)


@torch.no_grad()
def record_ranges(module: nn.Module, batches: Iterable[Sequence[Tensor]]) -> dict[str, Tensor]:
    """By layer name, the lowest and the highest value of each input channel: [2, channels]."""
    ranges: dict[str, Tensor] = {}

    def widen(name: str, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]
        if values.shape[1:-1].numel() == 1:  # One vector a photo costs too little to risk an error.
            return
        values = values.flatten(0, -2).float().cpu()
        values = torch.cat([values, ranges[name]]) if name in ranges else values
        ranges[name] = torch.stack([values.amin(0), values.amax(0)])

    hooks = [
        layer.register_forward_pre_hook(partial(widen, name))
        for name, layer in module.named_modules()
        if _gains_from_int8(layer)
    ]
    try:
        for batch in batches:
            module(*batch)
    finally:
        for hook in hooks:
            hook.remove()
    return ranges
