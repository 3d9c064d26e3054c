"""Token merging (Bolya et al. 2023): patches that look alike go on as one token."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor


def one_hot(index: Tensor, count: int) -> Tensor:
    """A comparison, which every runtime supports, where ONNX's OneHot is not."""
    return (index[..., None] == torch.arange(count, device=index.device)).float()


def group_lookalikes(keys: Tensor, keep: int) -> Tensor:
    """Put tokens in `keep` groups by their keys: [batch, tokens, width] → [batch, keep, tokens].

    Each even token picks the odd one most like it, and the closest pairs merge. The result is a
    matrix of ones and zeros, so that merging is a product and every shape is fixed.
    """
    count = int(keys.shape[1])
    evens, odds = (count + 1) // 2, count // 2
    staying = keep - odds
    keys = F.normalize(keys.float(), dim=-1)
    likeness, partner = (keys[:, ::2] @ keys[:, 1::2].transpose(1, 2)).max(-1)

    # Ranks by counting, with ties broken by position: a plain wall has many equal tokens.
    order = torch.arange(evens, device=keys.device)
    mine, other = likeness[:, :, None], likeness[:, None, :]
    rank = ((other < mine) | ((other == mine) & (order < order[:, None]))).float().sum(-1)

    # Those that stay keep their order. By rank, any rounding would reshuffle the next pairs.
    stays = rank < staying
    even_group = torch.where(stays, stays.float().cumsum(1) - 1, (staying + partner).float())
    odd_group = torch.zeros_like(rank[:, :odds]) + staying + order[:odds]
    interleaved = torch.tensor([at // 2 + at % 2 * evens for at in range(count)])
    group = torch.cat([even_group, odd_group], 1)[:, interleaved.to(keys.device)]
    return one_hot(group, keep).transpose(1, 2)
