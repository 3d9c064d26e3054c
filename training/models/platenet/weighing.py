"""The head that weighs: grams of each ingredient at each patch, and the scale of the photo."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The unit of the grams layer, as a plate's mass over all its patches. It starts training near it.
TYPICAL_PLATE_G = 200.0


class Weigher(nn.Module):
    """Grams are as under the side camera. Any other photo differs from that by one factor."""

    def __init__(self, features: int, width: int, known: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.from_patches = nn.Linear(features, width)
        self.from_middle = nn.Linear(features, width, bias=False)
        self.from_tokens = nn.Linear(features, width, bias=False)
        self.from_plate = nn.Linear(width, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.to_grams = nn.Linear(width, 1)
        self.to_scale = nn.Sequential(nn.Linear(2 * width, 64), nn.GELU(), nn.Linear(64, 1))
        self.shrinkage = nn.Parameter(torch.tensor(0.5))
        # A key is a query's width, then a bias, a bias when listed, and a log density. Its text
        # gives any food a key, and a food seen in training adds a part of its own.
        self.key_from_text = nn.Linear(features, width + 3)
        self.own_keys = nn.Parameter(torch.zeros(known, width + 3))

    def forward(self, patches: Tensor, middle: Tensor, tokens: Tensor, shares: Tensor) -> Tensor:
        """The backbone's outputs → hidden [batch, patches, width]."""
        tokens = F.layer_norm(tokens, (self.from_tokens.in_features,))
        merged = self.from_middle(middle) + self.from_tokens(tokens)
        hidden = self._thinned(F.gelu(self.from_patches(patches) + shares @ merged))
        context = self.from_plate(hidden.mean(1, keepdim=True))
        return hidden + self._thinned(F.gelu(self.mix(hidden) + context))

    def _thinned(self, values: Tensor) -> Tensor:
        """Drop a channel from all patches at once. The sum would average separate drops away."""
        mask: Tensor = self.dropout(torch.ones_like(values[:, :1]))
        return values * mask

    def amounts(self, hidden: Tensor) -> Tensor:
        """[batch, patches] grams, before the ingredients' densities."""
        return F.softplus(self.to_grams(hidden)[..., 0].float()) * (
            TYPICAL_PLATE_G / int(hidden.shape[1])
        )

    def grams(self, hidden: Tensor, keys: Tensor, present: Tensor | None = None) -> Tensor:
        """[batch, patches, foods]. `present` [batch, foods] marks the keys of a user's list."""
        logits = (hidden @ keys[..., :-3].transpose(-1, -2)).float()
        bias, listed_bias, log_density = keys[..., None, :, -3:].float().unbind(-1)
        if present is None:
            logits = logits + bias
        else:
            logits = logits + listed_bias + (present[:, None] - 1) * 1e4
        return self.amounts(hidden)[..., None] * logits.softmax(-1) * log_density.exp()

    def free_scale(self, hidden: Tensor) -> Tensor:
        """[batch] The factor for a photo from nobody knows how far: by its plate and its food."""
        amounts = self.amounts(hidden)
        total = amounts.sum(1, keepdim=True) + 1
        food = ((amounts / total)[:, None].to(hidden.dtype) @ hidden)[:, 0]
        correction = self.to_scale(torch.cat([food, hidden.mean(1)], -1)).float()
        scale: Tensor = (correction - self.shrinkage * (total / TYPICAL_PLATE_G).log()).exp()
        return scale[:, 0]
