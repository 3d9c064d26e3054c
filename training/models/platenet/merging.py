"""Token merging (Bolya et al. 2023), without its hard choices.

As published, each photo decides which tokens go, and each goes whole into one partner. A grey level
of noise then tips a choice and moves the answer by several percent. Here a token with two likely
partners is divided between them, and a distilled tower gives up the same places in every photo.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import cycle

import torch
import torch.nn.functional as F
from torch import Tensor

# A partner's share falls by a factor of e for each such step in cosine distance.
SOFTNESS = 0.025
# How much more the middle of a photo counts than its corners, as that is where the food is.
CENTRE_WEIGHT = 4.0
# A token stays whole if merging it would cost this share more than merging the last to go.
FADE = 0.1
# Beyond any cosine distance.
FAR = 10.0
TINY = 1e-4


def distances(these: Tensor, those: Tensor) -> Tensor:
    """One minus the cosine as a single product, so that a near pair keeps its digits in BF16."""
    these, those = (F.normalize(keys.float(), dim=-1) for keys in (these, those))
    return F.pad(these, (0, 1), value=1) @ F.pad(-those, (0, 1), value=1).transpose(1, 2)


class Merger(ABC):
    """Follows the patches of one batch through its merges."""

    def __init__(self, members: Tensor) -> None:
        # [batch, tokens, patches] How much of each patch is in each token.
        self.members = members

    @property
    def sizes(self) -> Tensor:
        return self.members.sum(-1)

    def merge(self, keys: Tensor, keep: int) -> Tensor:
        """From keys [batch, tokens, width], the new tokens as means: [batch, keep, tokens]."""
        moved, places = self.moves(keys, keep)
        weights = moved * self.sizes[:, None] + TINY * places
        self.members = moved @ self.members
        return F.normalize(weights, p=1, dim=-1)

    @abstractmethod
    def moves(self, keys: Tensor, keep: int) -> tuple[Tensor, Tensor]:
        """The share of each old token in each new one, and the old token whose place each takes."""


class InOrder(Merger):
    """The places at the end of a `lasting_order` go, each to the tokens that are most like it."""

    def __init__(self, members: Tensor, order: Tensor) -> None:
        super().__init__(members)
        self.order = order

    def moves(self, keys: Tensor, keep: int) -> tuple[Tensor, Tensor]:
        kept, going = self.order[:keep], self.order[keep:]
        places = torch.eye(int(keys.shape[1]), device=keys.device)
        partners = (distances(keys[:, kept], keys[:, going]) / -SOFTNESS).softmax(1)
        self.order = torch.arange(keep, device=keys.device)
        return places[kept] + partners @ places[going], places[kept]


def lasting_order(keys: Sequence[Tensor], side: int) -> Tensor:
    """The patches' places, with the one that is missed least at the end.

    `keys` are some photos' at each merging layer, [photos, patches, width]. A plain lattice would
    have twice the error, because SigLIP keeps its notes on the whole photo at a few fixed places.
    """
    apart = torch.stack([distances(each, each) for each in keys]).mean(0).square()
    steps = (2 * torch.arange(side) + 1) / side - 1
    central = (-2 * torch.cartesian_prod(steps, steps).square().sum(1)).exp()
    weights, left, gone = 1 + (CENTRE_WEIGHT - 1) * central, list(range(side**2)), []
    while len(left) > 1:
        # Without its nearest token, a patch has to make do with the second nearest.
        nearest, at = apart[..., left].topk(2, largest=False)
        losses = (nearest.diff()[..., 0] * weights).flatten()
        gone.append(left.pop(int(at[..., 0].flatten().bincount(losses, len(left)).argmin())))
    return torch.tensor(left + gone[::-1])


class ByLikeness(Merger):
    """The tokens that are most like another go. One that is near the cut gives part of itself.

    This needs no training, but two copies of a photo differ far more than with `InOrder`.
    """

    def __init__(self, members: Tensor, side: int) -> None:
        super().__init__(members)
        # The odd columns, the odd rows, the even columns and the even rows take turns to give.
        steps = torch.arange(side, device=members.device)
        odd = (torch.cartesian_prod(steps, steps).flip(1) % 2).float()
        self.stripes = torch.cat([odd, 1 - odd], 1) + 0 * members[:, :1, :1]
        self.turns = cycle(range(4))

    def moves(self, keys: Tensor, keep: int) -> tuple[Tensor, Tensor]:
        tokens = torch.arange(int(keys.shape[1]), device=keys.device)
        sizes, givers = self.sizes, self.stripes[..., next(self.turns)]
        barred = givers[:, :, None] + (tokens[:, None] == tokens)
        # What has faded before is the first to go, and the last to be given to.
        presence = sizes.clamp(TINY, 1)
        # The taker, then the giver.
        distance = distances(keys, keys).clamp_min(TINY) / presence[..., None] + FAR * barred

        costs, kept = (presence * (distance.amin(1) + FAR * (1 - givers))).topk(keep + 1)
        stays = ((costs[:, :-1] / costs[:, -1:] - 1) / FADE).clamp(0, 1)[..., None]
        places = (kept[:, :-1, None] == tokens).float()
        own, partners = places * stays, (places @ distance / -SOFTNESS).softmax(1)
        self.stripes = places @ self.stripes
        return own + partners * (1 - own.sum(1, keepdim=True)), places
