"""Fit the temperatures and the gate on validation data, so that probabilities can be trusted."""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from platewise.training.models.dynamic_fusion.model import Heads
from platewise.training.task import Batch


def calibrate(heads: Heads, seen: Batch) -> Batch:
    """Returns the calibrated logits of `seen`."""
    photo, caption, fused, dishes = (seen[key] for key in ("photo", "caption", "fused", "dish"))
    heads.temperatures[0] = _temperature(photo, dishes)
    heads.temperatures[1] = _temperature(caption, dishes)
    if heads.sizes.fusion == "gated":
        heads.gate.copy_(_fit(lambda gate: heads.fuse(photo, caption, gate), heads.gate, dishes))
        fused = heads.fuse(photo, caption, heads.gate)
    heads.temperatures[2] = _temperature(fused, dishes)
    scaled = torch.stack([photo, caption, fused]) / heads.temperatures[:, None, None]
    return dict(zip(("photo", "caption", "fused"), scaled, strict=True))


def _temperature(logits: Tensor, dishes: Tensor) -> Tensor:
    return _fit(lambda logarithm: logits / logarithm.exp(), torch.zeros(()), dishes).exp()


def _fit(logits: Callable[[Tensor], Tensor], start: Tensor, dishes: Tensor) -> Tensor:
    values = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([values], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        # The prior keeps the fit finite on a small set with no mistakes in it.
        prior = (values - start).square().sum() / len(dishes)
        total = F.cross_entropy(logits(values), dishes) + prior
        total.backward()
        return total

    optimizer.step(loss)
    return values.detach()
