"""A side task that the paper does not have: each token says what it weighs, and of what.

Five totals teach little on a few hundred plates. Grams by ingredient teach the integrated features
much more. The head is dropped after training, so what is served is still RDINet.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewise.training.datasets.example import Example
from platewise.training.datasets.nutrition5k import Ingredient
from platewise.training.plates import pmae


class GramsHead(nn.Module):
    per_gram: Tensor

    def __init__(self, width: int, plates: Sequence[Example], table: Sequence[Ingredient]) -> None:
        super().__init__()
        seen = {food for plate in plates for food in plate.grams}
        table = [row for row in table if row.id in seen]
        self.labels = torch.tensor([[p.grams.get(row.id, 0.0) for row in table] for p in plates])
        self.mean_mass_g = self.labels.sum(1).mean().item()
        self.layer = nn.Linear(width, 1 + len(table))
        self.register_buffer("per_gram", torch.tensor([row.per_gram for row in table]))

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, N, D] to grams [B, ingredients]."""
        amount, kind = self.layer(tokens).float().tensor_split([1], -1)
        grams: Tensor = (F.softplus(amount) * kind.softmax(-1)).mean(1) * self.mean_mass_g
        return grams

    def loss(self, grams: Tensor, true: Tensor) -> Tensor:
        totals = pmae((grams @ self.per_gram).float(), (true @ self.per_gram).float()).mean()
        each = (grams - true).abs().sum(1).mean() / self.mean_mass_g
        shares = F.cross_entropy((grams + 1e-4).log(), F.normalize(true, p=1))
        return totals + 0.3 * each + 0.1 * shares
