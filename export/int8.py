"""INT8 for a network's linear layers and convolutions, from the ranges that training recorded.

A transformer's activations have a few channels far larger than the rest. SmoothQuant (Xiao et al.
2023) divides those down and multiplies the weights up, so that one scale suits the whole tensor.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn

# The share of the activations' spread that moves into the weights. On SigLIP, the usual 0.5 gives
# twice the error.
SMOOTHING = 0.8
# A weight rounds the same way for every photo, and an activation does not. Where two copies of a
# photo must agree, each channel is centred and gets nearly all of the 256 steps.
STEADY_SMOOTHING = 0.97
# A layer stays unquantised if one channel outweighs the median one this many times. Two of
# SigLIP's do, and they alone would add a third to its error.
UNRULY = 500

Layer = nn.Linear | nn.Conv2d


class Quantised(nn.Module):
    """Exports as ONNX quantise and dequantise pairs, which OpenVINO fuses into INT8 kernels."""

    def __init__(self, layer: Layer, ranges: Tensor, centres: Tensor, smoothing: Tensor) -> None:
        super().__init__()
        low, high = ((ranges - centres) / smoothing).aminmax()
        self.scale = max(float(high.clamp_min(0) - low.clamp_max(0)) / 255, 1e-8)
        self.zero_point = round(-float(low.clamp_max(0)) / self.scale)
        smoothing = smoothing.view(-1, *[1] * (layer.weight.dim() - 2))
        self.shrink = nn.Buffer(1 / smoothing)
        self.weight = nn.Buffer(layer.weight.detach() * smoothing)
        self.weight_scales = nn.Buffer(self.weight.flatten(1).abs().amax(1).clamp_min(1e-8) / 127)
        self.weight_zeros = nn.Buffer(torch.zeros(len(self.weight), dtype=torch.int32))
        # In whole steps, so that zero, which most activations are near, is exact.
        steps = (centres.view_as(smoothing) * self.shrink / self.scale).round()
        self.shift = nn.Buffer(steps * self.scale)
        self.layer = layer
        del layer.weight
        # The bias puts back what the shift takes away.
        restored = (self._rounded_weight() * self.shift).flatten(1).sum(1)
        layer.bias = nn.Parameter(restored if layer.bias is None else restored + layer.bias)

    def _rounded_weight(self) -> Tensor:
        return torch.fake_quantize_per_channel_affine(
            self.weight, self.weight_scales, self.weight_zeros, 0, -128, 127
        )

    def forward(self, x: Tensor) -> Tensor:
        self.layer.weight = self._rounded_weight()
        output: Tensor = self.layer(
            torch.fake_quantize_per_tensor_affine(
                x * self.shrink - self.shift, self.scale, self.zero_point, 0, 255
            )
        )
        return output


def quantised(module: nn.Module, ranges: Mapping[str, Tensor], steady: bool = False) -> nn.Module:
    """A copy of `module`, sharing its other weights, whose layers with a range are INT8."""
    result = copy.deepcopy(module, {id(weight): weight for weight in module.parameters()})
    # Query, key and value read one tensor. With one smoothing, it is quantised once.
    readers: dict[bytes, dict[str, Layer]] = defaultdict(dict)
    for name, layer in result.named_modules():
        if name in ranges and isinstance(layer, Layer):
            readers[ranges[name].float().numpy().tobytes()][name] = layer
    for layers in readers.values():
        seen = ranges[next(iter(layers))].float()
        by_input = [layer.weight.detach().transpose(0, 1).flatten(1) for layer in layers.values()]
        weights = torch.cat(by_input, 1).abs().amax(1)
        effect = seen.abs().amax(0).clamp_min(1e-2) * weights
        if effect.max() > UNRULY * effect.median():
            continue
        # A convolution pads with zeros, which must stay zeros.
        centred = steady and all(isinstance(layer, nn.Linear) for layer in layers.values())
        centres, share = centred * seen.mean(0), STEADY_SMOOTHING if centred else SMOOTHING
        activations = (seen - centres).abs().amax(0).clamp_min(1e-2)
        # A quiet channel gains nothing from being stretched, and its negative tail costs the rest.
        activations = activations.clamp_min(activations.median())
        smoothing = activations**share / weights.clamp_min(1e-5) ** (1 - share)
        for name, layer in layers.items():
            result.set_submodule(name, Quantised(layer, seen, centres, smoothing))
    return result
