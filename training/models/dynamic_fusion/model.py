"""The dynamic-fusion classifier, by the equations of its paper."""

from __future__ import annotations

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from platewise.training.encoders import ImageBackbone, ImageEncoder
from platewise.training.recipe import Settings, Share


class Sizes(Settings):
    """The defaults are the paper's."""

    width: PositiveInt = 256
    mish: bool = True
    pool_photo_first: bool = False
    """Average the map before equation 10, so that a cached photo is one vector."""
    caption_pooling: Literal["mean", "max"] = "mean"
    fusion: Literal["late", "early", "dynamic", "gated"] = "dynamic"
    """`dynamic` is equation 13. `gated` weighs log-probabilities by the same entropy."""
    beta: float = 0.5
    photo_dropout: Share = 0
    caption_dropout: Share = 0
    label_smoothing: Share = 0


class PhotoEncoder(nn.Module):
    """Equations 6 and 7: `uint8` [batch, size, size, 3] to [batch, places, channels]."""

    def __init__(self, backbone: ImageBackbone, sizes: Sizes) -> None:
        super().__init__()
        self.encoder, self.sizes = ImageEncoder(backbone), sizes
        self.width = self(self.encoder.blank()).shape[2]

    def forward(self, pixels: Tensor) -> Tensor:
        maps, _ = self.encoder(pixels)
        # Mish goes on the final features. Inside the network, it would undo the pre-training.
        places: Tensor = (
            (F.mish(maps[-1]) if self.sizes.mish else maps[-1]).flatten(2).transpose(1, 2)
        )
        return places.mean(1, keepdim=True) if self.sizes.pool_photo_first else places


class Heads(nn.Module):
    temperatures: Tensor
    """Of the photo's, the caption's and the fused logits. Fitted after training, as is `gate`."""
    gate: Tensor
    """The caption's weight, the photo's, and what the caption's uncertainty adds to the photo's."""

    def __init__(self, photo_width: int, caption_width: int, dishes: int, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.photo_dense = nn.Linear(photo_width, sizes.width)
        self.caption_dense = nn.Linear(caption_width, sizes.width)
        self.classifiers = nn.ModuleDict(
            {half: nn.Linear(sizes.width, dishes) for half in ("photo", "caption")}
        )
        if sizes.fusion == "early":
            self.classifiers["fused"] = nn.Linear(2 * sizes.width, dishes)
        self.register_buffer("temperatures", torch.ones(3))
        self.register_buffer("gate", torch.tensor([1.0, 1.0, 0.0]))

    def forward(self, places: Tensor, words: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        """Logits [batch, dishes] from each half and from both, before calibration."""
        sizes = self.sizes
        places = F.dropout(places, sizes.photo_dropout, self.training)
        seen = F.relu(self.photo_dense(places)).mean(1)  # 10
        real = (tokens > 0)[..., None].to(words.dtype)
        read = F.relu(self.caption_dense(words)) * real  # 9
        read = read.amax(1) if sizes.caption_pooling == "max" else read.sum(1) / real.sum(1)
        read = F.dropout(read, sizes.caption_dropout, self.training)
        photo, caption = self.classifiers["photo"](seen), self.classifiers["caption"](read)
        if sizes.fusion == "early":
            fused = self.classifiers["fused"](torch.cat([seen, read], 1))
        else:
            fused = self.fuse(photo, caption, self.gate)
        return {"photo": photo, "caption": caption, "fused": fused}

    def fuse(self, photo: Tensor, caption: Tensor, gate: Tensor) -> Tensor:
        if self.sizes.fusion == "late":
            return ((photo.softmax(1) + caption.softmax(1)) / 2 + 1e-6).log()
        if self.sizes.fusion == "dynamic":
            return caption.softmax(1) + self._uncertainty(caption) * photo.softmax(1)  # 13
        photo, caption = photo / self.temperatures[0], caption / self.temperatures[1]
        weight = gate[1] + gate[2] * self._uncertainty(caption)
        return gate[0] * caption.log_softmax(1) + weight * photo.log_softmax(1)

    def _uncertainty(self, caption: Tensor) -> Tensor:
        # Equation 12, with the minus sign and the sum that it leaves out.
        entropy = -(caption.softmax(1) * caption.log_softmax(1)).sum(1, keepdim=True)
        return entropy.sigmoid() - self.sizes.beta
