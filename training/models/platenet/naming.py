"""The heads that name: each food on the plate, the dish, and whether it is food at all."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

REGIONS = 6


def find_regions(tokens: Tensor, shares: Tensor, grams: Tensor) -> Tensor:
    """Soft k-means over the patches, weighted by their grams → [batch, REGIONS, patches].

    `shares` [batch, patches, tokens] divide each patch among `tokens` [batch, tokens, width].

    It starts from equal sectors around the food's centre and never makes a hard choice, so a
    small change in the photo is a small change in the answer. Regions of one food may coincide.
    """
    side = math.isqrt(int(grams.shape[1]))
    steps = torch.linspace(-1, 1, side, device=grams.device)
    places = torch.cartesian_prod(steps, steps)
    angles = torch.arange(REGIONS, device=grams.device) * 2 * math.pi / REGIONS
    weights = (grams / (grams.sum(1, keepdim=True) + 1e-3))[:, None]

    offsets = F.normalize(places - weights @ places, dim=-1, eps=1e-3)
    members = (4 * torch.stack([angles.sin(), angles.cos()], 1) @ offsets.transpose(1, 2)).softmax(
        1
    )
    tokens = F.normalize(tokens, dim=-1)
    # A patch also hears its neighbours, which keeps a region in one piece.
    nearby = (-(places[:, None] - places).square().sum(-1) * side**2 / 4).softmax(0)
    for _ in range(3):
        centres = F.normalize((members * weights) @ shares @ tokens, dim=-1, eps=1e-4)
        likeness = centres @ tokens.transpose(1, 2) @ shares.transpose(1, 2)
        members = (15 * (likeness + likeness @ nearby)).softmax(1)
    return members


class Namer(nn.Module):
    """Scores a region against the text of every food, as SigLIP does, with a light correction."""

    def __init__(self, features: int, looks: int) -> None:
        super().__init__()
        self.adapter = nn.Sequential(nn.Linear(features, 32), nn.Linear(32, features, bias=False))
        nn.init.zeros_(self.adapter.get_parameter("1.weight"))
        self.log_sharpness = nn.Parameter(torch.tensor(100.0).log())
        self.context = nn.Parameter(torch.tensor(0.2))
        self.prior = nn.Parameter(torch.zeros(looks))

    def queries(self, embeddings: Tensor) -> Tensor:
        """The photo and then its regions [batch, 1 + regions, width] → [batch, regions, width]."""
        regions = embeddings[:, 1:] + self.context * embeddings[:, :1]
        return F.normalize(regions + self.adapter(regions), dim=-1) * self.log_sharpness.exp()

    def forward(self, queries: Tensor, looks: Tensor) -> Tensor:
        return queries @ looks.T + self.prior


class DishHead(nn.Module):
    """The photo's verdict, and the caption's as far as the caption is sure of itself."""

    def __init__(self, features: int, dishes: int) -> None:
        super().__init__()
        self.from_photo = nn.Linear(features, dishes)
        self.from_caption = nn.Linear(features, dishes)
        self.gate = nn.Parameter(torch.tensor([2.0, 1.0]))

    def gated(self, caption_logits: Tensor) -> Tensor:
        """What a caption adds to the logits. It may be plain wrong, so it rules nothing out."""
        read = caption_logits.softmax(-1)
        evidence = (read + 1e-3).log()
        entropy = -(read * evidence).sum(-1, keepdim=True)
        return torch.sigmoid(self.gate[0] - self.gate[1] * entropy) * evidence

    def forward(self, photo: Tensor, caption: Tensor) -> Tensor:
        """Unit vectors [batch, width], the caption's zero if there is none → logits."""
        present = (caption * caption).sum(-1, keepdim=True)
        logits: Tensor = self.from_photo(photo) + present * self.gated(self.from_caption(caption))
        return logits
