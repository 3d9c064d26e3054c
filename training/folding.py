"""Merge adjacent linear maps into one, for export."""

from __future__ import annotations

from torch import Tensor, nn


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight.detach()), nn.Parameter(bias.detach())
    return layer


def chain(first: nn.Linear, second: nn.Linear) -> nn.Linear:
    return linear(second.weight @ first.weight, second(first.bias))


def norm_before(norm: nn.BatchNorm1d, layer: nn.Linear) -> nn.Linear:
    scale, shift = _affine(norm)
    return linear(layer.weight * scale, layer(shift))


def norm_after(layer: nn.Linear, norm: nn.BatchNorm1d) -> nn.Linear:
    scale, shift = _affine(norm)
    return linear(layer.weight * scale[:, None], layer.bias * scale + shift)


def _affine(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    """The scale and shift that a batch norm applies in eval mode."""
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - scale * norm.running_mean
