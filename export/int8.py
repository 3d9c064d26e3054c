"""INT8 for a network's linear layers, from the ranges that training recorded.

A transformer's activations have a few channels far larger than the rest. SmoothQuant (Xiao et al.
2023) divides those down and multiplies the weights up, so that one scale suits the whole tensor.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The share of the activations' spread that moves into the weights. On SigLIP, the usual 0.5 gives
# twice the error.
SMOOTHING = 0.8


class QuantisedLinear(nn.Module):
    """Exports as ONNX quantise and dequantise pairs, which OpenVINO fuses into INT8 kernels."""

    def __init__(self, layer: nn.Linear, ranges: Tensor, smoothing: Tensor) -> None:
        super().__init__()
        low, high = (ranges / smoothing).aminmax()
        self.scale = max(float(high.clamp_min(0) - low.clamp_max(0)) / 255, 1e-8)
        self.zero_point = round(-float(low.clamp_max(0)) / self.scale)
        self.shrink = nn.Buffer(1 / smoothing)
        self.weight = nn.Buffer(layer.weight.detach() * smoothing)
        self.weight_scales = nn.Buffer(self.weight.abs().amax(1).clamp_min(1e-8) / 127)
        self.weight_zeros = nn.Buffer(torch.zeros(layer.out_features, dtype=torch.int32))
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        x = torch.fake_quantize_per_tensor_affine(
            x * self.shrink, self.scale, self.zero_point, 0, 255
        )
        weight = torch.fake_quantize_per_channel_affine(
            self.weight, self.weight_scales, self.weight_zeros, 0, -128, 127
        )
        return F.linear(x, weight, self.bias)


def quantised(module: nn.Module, ranges: Mapping[str, Tensor]) -> nn.Module:
    """A copy of `module`, sharing its other weights, in which each layer with a range is INT8."""
    result = copy.deepcopy(module, {id(weight): weight for weight in module.parameters()})
    # Query, key and value read one tensor. With one smoothing, it is quantised once.
    readers: dict[bytes, dict[str, nn.Linear]] = defaultdict(dict)
    for name, layer in module.named_modules():
        if name in ranges and isinstance(layer, nn.Linear):
            readers[ranges[name].float().numpy().tobytes()][name] = layer
    for layers in readers.values():
        seen = ranges[next(iter(layers))].float()
        weights = torch.stack([x.weight.detach().abs().amax(0) for x in layers.values()]).amax(0)
        activations = seen.abs().amax(0).clamp_min(1e-2)
        smoothing = activations**SMOOTHING / weights.clamp_min(1e-5) ** (1 - SMOOTHING)
        for name, layer in layers.items():
            result.set_submodule(name, QuantisedLinear(layer, seen, smoothing))
    return result
