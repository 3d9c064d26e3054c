"""Token merging (Bolya et al. 2023), made continuous.

As published, a token merges or stays, and into one partner. A grey level of noise then tips a
choice and moves the answer by several percent. Here a token near the cut gives part of itself
away, and one with two likely partners is divided between them, so no choice ever tips.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

# A token stays whole if merging it would cost this share more than merging the last to go.
FADE = 0.1
# A partner's share falls by a factor of e for each such step in cosine distance.
SOFTNESS = 0.025
# Beyond any cosine distance.
FAR = 10.0
TINY = 1e-4


def stripes(side: int) -> Tensor:
    """[patches, 4] Marks the odd columns, the odd rows, the even columns and the even rows."""
    odd = (torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1) % 2).float()
    return torch.cat([odd, 1 - odd], 1)


def merge(keys: Tensor, sizes: Tensor, givers: Tensor, keep: int) -> tuple[Tensor, Tensor]:
    """Merge the `givers` that are most like another token, until `keep` tokens are left.

    `keys` are [batch, tokens, width]. `sizes`, in patches, and `givers`, of ones and zeros, are
    [batch, tokens]. Returns two of [batch, keep, tokens]: the share of each old token in each new
    one, and the old token whose place each new one takes.
    """
    tokens = torch.arange(int(keys.shape[1]), device=keys.device)
    keys = F.normalize(keys.float(), dim=-1)
    # One minus the cosine as a single product, so that a near pair keeps its digits in BF16.
    distance = F.pad(keys, (0, 1), value=1) @ F.pad(-keys, (0, 1), value=1).transpose(1, 2)
    barred = givers[:, :, None] + (tokens[:, None] == tokens)
    # What has faded before is the first to go, and the last to be given to.
    presence = sizes.clamp(TINY, 1)
    distance = distance.clamp_min(TINY) / presence[..., None] + FAR * barred  # Taker, then giver.

    costs, kept = (presence * (distance.amin(1) + FAR * (1 - givers))).topk(keep + 1)
    stays = ((costs[:, :-1] / costs[:, -1:] - 1) / FADE).clamp(0, 1)[..., None]
    places = (kept[:, :-1, None] == tokens).float()
    own, partners = places * stays, (places @ distance / -SOFTNESS).softmax(1)
    return own + partners * (1 - own.sum(1, keepdim=True)), places
