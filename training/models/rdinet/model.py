"""RDINet, by the equations of its paper. Maps are kept as tokens, so a 1×1 convolution is a Linear.

B is the batch, N the tokens, M the modalities, C a level's channels, D `width`, E `fusion_width`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from platewise.training.encoders import ImageBackbone, ImageEncoder
from platewise.training.mlp import mlp
from platewise.training.recipe import Settings, Share


class Sizes(Settings):
    """The defaults are the paper's."""

    modalities: tuple[Literal["rgb", "depth", "ingredients"], ...] = ("rgb", "depth", "ingredients")
    grid: PositiveInt = 16
    channel_attention: bool = True
    spatial_attention: bool = True
    width: PositiveInt = 768
    fusion: Literal["separate", "shared", "none"] = "separate"
    fusion_width: PositiveInt = 256
    cross_attention: Literal["one_key", "key_per_ingredient", "none"] = "one_key"
    self_attention: bool = True
    attention_heads: PositiveInt = 8
    feedforward_width: PositiveInt = 2048
    regressor_widths: tuple[PositiveInt, ...] = (2048, 2048, 2048)
    dropout: Share = 0.1
    feature_dropout: Share = 0
    """Of the backbone's channels. Not in the paper: it helps on a few hundred plates."""

    @property
    def pictures(self) -> int:
        return len(set(self.modalities) - {"ingredients"})

    @model_validator(mode="after")
    def _consistent(self) -> Sizes:
        if not self.pictures:
            raise ValueError("modalities needs rgb or depth")
        if "ingredients" in self.modalities and self.fusion == "none":
            raise ValueError("ingredients need a fusion, separate or shared")
        if self.fusion_width % self.attention_heads:
            raise ValueError("fusion_width must be a multiple of attention_heads")
        return self


class FeatureExtractor(nn.Module):
    """Equations 1 to 3. One backbone reads both the photo and the depth map."""

    def __init__(self, backbone: ImageBackbone, sizes: Sizes) -> None:
        super().__init__()
        self.encoder = ImageEncoder(backbone)
        self.grid, self.pictures = sizes.grid, sizes.pictures
        maps, _ = self.encoder(self.encoder.blank())
        self.channels = [level.shape[1] for level in maps]
        self.sides = [level.shape[2] for level in maps]

    def forward(self, pixels: Tensor) -> Tensor:
        """`uint8` [B, M × size, size, 3] to [B, M, N, the channels of all levels]."""
        maps, _ = self.encoder(pixels.reshape(-1, self.encoder.size, self.encoder.size, 3))
        levels = torch.cat([*map(self._on_grid, maps, self.sides)], 1)
        return levels.reshape(-1, self.pictures, sum(self.channels), self.grid**2).transpose(2, 3)

    def _on_grid(self, level: Tensor, side: int) -> Tensor:
        if side >= 2 * self.grid:
            level = F.avg_pool2d(level, side // self.grid)
        return level if side % self.grid == 0 else F.interpolate(level, self.grid, mode="bilinear")


class ChannelSpatialAttention(nn.Module):
    """Equations 4 to 12, on the modalities of one level side by side: [B, N, M × C]."""

    def __init__(self, channels: int, sizes: Sizes) -> None:
        super().__init__()
        self.grid, self.joined = sizes.grid, sizes.pictures * channels
        self.channel = (
            mlp(self.joined, channels // 4, self.joined) if sizes.channel_attention else None
        )
        self.spatial = nn.Conv2d(self.joined, 1, 7, padding=3) if sizes.spatial_attention else None

    def forward(self, tokens: Tensor) -> Tensor:
        weighted = tokens
        if self.channel is not None:
            weighted = weighted * self.channel(tokens.mean(1, keepdim=True)).sigmoid()  # 7
        if self.spatial is not None:
            image = tokens.reshape(-1, self.grid, self.grid, self.joined).permute(0, 3, 1, 2)
            weighted = weighted * self.spatial(image).sigmoid().flatten(1)[..., None]  # 9
        return weighted


class FeatureIntegration(nn.Module):
    """Equations 13 and 14. The padding of 1 that the paper gives the last convolution must be 0."""

    def __init__(self, channels: Sequence[int], sizes: Sizes) -> None:
        super().__init__()
        self.levels = nn.ModuleList(nn.Linear(sizes.pictures * c, sizes.width) for c in channels)
        self.merge = nn.Linear(len(channels) * sizes.width, sizes.width)
        self.norm = nn.BatchNorm1d(sizes.width)

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        """[B, N, M × C] for each level to [B, N, D]."""
        joined = torch.cat([conv(x) for conv, x in zip(self.levels, levels, strict=True)], -1)
        return F.relu(self.norm(self.merge(joined).flatten(0, 1)).unflatten(0, joined.shape[:2]))


class IngredientMixing(nn.Module):
    """Equations 15 to 22: tokens [B, N, D] and a multi-hot list [B, ingredients] to [B, N, E]."""

    def __init__(self, ingredients: int, sizes: Sizes) -> None:
        super().__init__()
        width = sizes.fusion_width
        self.kind = sizes.cross_attention
        self.embed, self.encode = nn.Linear(ingredients, width), nn.Linear(width, width)
        # An ingredient that training never sees then changes nothing, rather than adding noise.
        nn.init.zeros_(self.embed.weight)
        nn.init.constant_(self.embed.bias, 0.1)
        self.project = nn.Linear(sizes.width, width)
        self.expand, self.contract = nn.Linear(2 * width, 2 * width), nn.Linear(2 * width, width)
        if self.kind != "none":
            self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))

    def forward(self, tokens: Tensor, listed: Tensor) -> Tensor:
        meaning = self.encode(F.relu(self.embed(listed)))[:, None]  # 15
        seen = self.project(tokens)  # 17
        both = torch.cat([meaning.expand_as(seen), seen], -1)  # 16
        mixed: Tensor = self.contract(F.relu(self.expand(both)))  # 18
        if self.kind == "none":
            return mixed
        keys, mask = meaning, None
        if self.kind == "key_per_ingredient":
            # The whole list stays as a key, so that an empty one has something to attend to.
            each = self.encode(F.relu(self.embed.weight.T + self.embed.bias))
            keys = torch.cat([meaning, each.expand(listed.shape[0], -1, -1)], 1)
            mask = F.pad((listed - 1) * 1e4, (1, 0))[:, None]
        attended = F.scaled_dot_product_attention(  # 19 to 22
            self.query(seen), self.key(keys), self.value(keys), mask
        )
        return mixed + attended


class IngredientFusion(nn.Module):
    """Equations 15 to 23."""

    def __init__(self, ingredients: int, sizes: Sizes) -> None:
        super().__init__()
        self.mixing: nn.Module = IngredientMixing(ingredients, sizes)
        self.encoder: nn.Module = nn.Identity()
        if sizes.self_attention:
            self.encoder = nn.TransformerEncoderLayer(
                sizes.fusion_width,
                sizes.attention_heads,
                sizes.feedforward_width,
                sizes.dropout,
                # Not F.relu itself, which turns on a fused kernel that ONNX cannot express.
                activation=torch.relu,
                batch_first=True,
            )

    def forward(self, tokens: Tensor, listed: Tensor) -> Tensor:
        fused: Tensor = self.encoder(self.mixing(tokens, listed))  # 23
        return fused


class Heads(nn.Module):
    """Everything after the backbone."""

    mean_totals: Tensor

    def __init__(self, channels: list[int], ingredients: int, nutrients: int, sizes: Sizes) -> None:
        super().__init__()
        self.channels = channels
        self.dropout = sizes.feature_dropout
        self.attention = nn.ModuleList(ChannelSpatialAttention(c, sizes) for c in channels)
        self.integration: nn.Module = FeatureIntegration(channels, sizes)
        fusions = {"separate": nutrients, "shared": 1, "none": 0}[sizes.fusion]
        self.fusions = nn.ModuleList(IngredientFusion(ingredients, sizes) for _ in range(fusions))
        width = sizes.fusion_width if fusions else sizes.width
        self.regressors = nn.ModuleList(
            mlp(width, *sizes.regressor_widths, 1) for _ in range(nutrients)
        )
        # The regressors work in units of the mean plate, so that one learning rate suits all five.
        self.register_buffer("mean_totals", torch.ones(nutrients))

    def integrate(self, features: Tensor) -> Tensor:
        """[B, M, N, channels] to [B, N, D]."""
        if self.training:
            features = features * F.dropout(torch.ones_like(features[:, :, :1]), self.dropout)
        levels = [level.transpose(1, 2).flatten(2) for level in features.split(self.channels, -1)]
        levels = [attend(level) for attend, level in zip(self.attention, levels, strict=True)]
        tokens: Tensor = self.integration(levels)
        return tokens

    def fuse(self, tokens: Tensor, listed: Tensor) -> list[Tensor]:
        """[B, N, D] and [B, ingredients] to the tokens that each regressor reads."""
        fused = [fusion(tokens, listed) for fusion in self.fusions] or [tokens]
        return fused * (len(self.regressors) // len(fused))

    def regress(self, tokens: Tensor, listed: Tensor) -> Tensor:
        """The totals, [B, nutrients]."""
        pairs = zip(self.regressors, self.fuse(tokens, listed), strict=True)
        totals = torch.cat([regressor(fused.mean(1)) for regressor, fused in pairs], 1)  # 24
        return totals * self.mean_totals

    def forward(self, features: Tensor, listed: Tensor) -> Tensor:
        return self.regress(self.integrate(features), listed)
