"""SigLIP's two towers, under the parameter names of the published weights.

They are written out because PlateNet reaches inside: it merges look-alike tokens between the
layers, and runs the pooling head once for each food on the plate.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from platewise.errors import InputError
from platewise.training.models.platenet.merging import TINY, ByLikeness, InOrder
from platewise.training.tuning import Tuned

LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Sizes:
    """A tower's sizes. `config.json` lists only those that differ from B/16's."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    image_size: int = 224
    patch_size: int = 16
    vocab_size: int = 32000
    max_position_embeddings: int = 64

    @classmethod
    def read(cls, folder: Path, tower: str) -> Sizes:
        config = json.loads((folder / "config.json").read_text())[f"{tower}_config"]
        return cls(**{f.name: config[f.name] for f in fields(cls) if f.name in config})


def load_weights(module: nn.Module, folder: Path, prefix: str) -> None:
    """Give a module that was built on the meta device its published weights, frozen."""
    with safe_open(folder / "model.safetensors", "pt") as file:
        weights = {name: file.get_tensor(prefix + name) for name in module.state_dict()}
    module.load_state_dict(weights, assign=True)
    module.requires_grad_(False)


class Attention(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.heads = sizes.num_attention_heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(sizes.hidden_size, sizes.hidden_size) for _ in range(4)
        )

    def forward(self, tokens: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """The update to the tokens, and their keys, each [batch, tokens, width]."""
        projected = self.q_proj(tokens), self.k_proj(tokens), self.v_proj(tokens)
        query, key, value = (x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in projected)
        mixed = F.scaled_dot_product_attention(query, key, value, attn_mask=bias)
        return self.out_proj(mixed.transpose(1, 2).flatten(2)), projected[1]


class Mlp(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.fc1 = nn.Linear(sizes.hidden_size, sizes.intermediate_size)
        self.fc2 = nn.Linear(sizes.intermediate_size, sizes.hidden_size)

    def forward(self, tokens: Tensor) -> Tensor:
        output: Tensor = self.fc2(F.gelu(self.fc1(tokens), approximate="tanh"))
        return output


class Layer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.layer_norm1 = nn.LayerNorm(sizes.hidden_size, eps=1e-6)
        self.self_attn = Attention(sizes)
        self.layer_norm2 = nn.LayerNorm(sizes.hidden_size, eps=1e-6)
        self.mlp = Mlp(sizes)

    def attend(self, tokens: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
        update, keys = self.self_attn(self.layer_norm1(tokens), bias)
        return tokens + update, keys

    def feed_forward(self, tokens: Tensor) -> Tensor:
        update: Tensor = self.mlp(self.layer_norm2(tokens))
        return tokens + update


class Encoder(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(sizes) for _ in range(sizes.num_hidden_layers))

    def __iter__(self) -> Iterator[Layer]:
        return (layer for layer in self.layers if isinstance(layer, Layer))


class PatchEmbeddings(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.trained_side = sizes.image_size // sizes.patch_size
        self.patch_embedding = nn.Conv2d(3, sizes.hidden_size, sizes.patch_size, sizes.patch_size)
        self.position_embedding = nn.Embedding(self.trained_side**2, sizes.hidden_size)

    def resize(self, side: int) -> None:
        """Resample the positions for a grid of `side` × `side` patches."""
        grid = self.position_embedding.weight.T.unflatten(1, (self.trained_side, -1))[None]
        resized = F.interpolate(grid, side, mode="bicubic", antialias=True)[0].flatten(1).T
        self.position_embedding.weight = nn.Parameter(resized.contiguous(), requires_grad=False)

    def blur_colour(self, pixels: float) -> None:
        """Blur the colour within each patch, and leave its brightness sharp.

        File formats differ most in their finest colour, and SigLIP notices. The blur is linear, so
        it folds into the weights and costs nothing.
        """
        weight = self.patch_embedding.weight
        places = torch.arange(weight.shape[-1])
        blur = (-((places[:, None] - places) / pixels).square() / 2).softmax(1)
        of_brightness = weight.sum(1, keepdim=True) * torch.tensor(LUMA)[:, None, None]
        blurred = of_brightness + blur.T @ (weight - of_brightness) @ blur
        self.patch_embedding.weight = nn.Parameter(blurred, requires_grad=False)

    def forward(self, photos: Tensor) -> Tensor:
        pixels = photos.to(self.patch_embedding.weight.dtype) / 127.5 - 1
        patches: Tensor = self.patch_embedding(pixels.permute(0, 3, 1, 2))
        return patches.flatten(2).transpose(1, 2) + self.position_embedding.weight


class ImageTower(Tuned):
    """`tokens_after` maps a layer's index to the number of tokens that leave it.

    Which ones go is decided by their `lasting_order` if there is one, and otherwise by each photo.
    """

    def __init__(
        self,
        folder: Path,
        pixels: int,
        tokens_after: Mapping[int, int],
        order: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.sizes = sizes = Sizes.read(folder, "vision")
        self.tokens_after = dict(tokens_after)
        self.pixels, self.side = pixels, pixels // sizes.patch_size
        count = self.side**2
        for layer, keep in sorted(self.tokens_after.items()):
            if not count / 2 <= keep <= count or layer >= sizes.num_hidden_layers:
                raise InputError(
                    f"backbone.merges: layer {layer} must be one of the {sizes.num_hidden_layers}, "
                    f"and keep between {count / 2:g} and {count} tokens."
                )
            count = keep
        with torch.device("meta"):
            self.embeddings = PatchEmbeddings(sizes)
            self.encoder = Encoder(sizes)
            self.post_layernorm = nn.LayerNorm(sizes.hidden_size, eps=1e-6)
        load_weights(self, folder, "vision_model.")
        self.order = None if order is None else nn.Buffer(order)
        if self.side != self.embeddings.trained_side:
            self.embeddings.resize(self.side)

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """From `uint8` photos [batch, pixels, pixels, 3]:

        - patches [batch, patches, width], a third of the way up, each still in its own place;
        - middle and final [batch, tokens, width], three quarters of the way up and at the top;
        - shares [batch, patches, tokens], how much of each patch ended in each token.
        """
        depth = self.sizes.num_hidden_layers
        tokens = self.embeddings(photos)
        members = torch.eye(self.side**2, device=photos.device) + 0 * photos[:, :1, :1, 0].float()
        order = self.order
        merger = ByLikeness(members, self.side) if order is None else InOrder(members, order)
        bias, middle = None, None
        for index, layer in enumerate(self.encoder):
            if index == depth // 3:
                patches = tokens if bias is None else merger.members.transpose(1, 2) @ tokens
            if index == depth * 3 // 4:
                middle = tokens
            tokens, keys = layer.attend(tokens, bias)
            if self.tokens_after.get(index, self.side**2) < int(tokens.shape[1]):
                with torch.autocast(photos.device.type, enabled=False):
                    mean = merger.merge(keys, self.tokens_after[index])
                    tokens, middle = mean @ tokens, None if middle is None else mean @ middle
                # A token that stands for n patches draws n times the attention.
                bias = merger.sizes.clamp_min(TINY).log()[:, None, None].to(keys.dtype)
            tokens = layer.feed_forward(tokens)
        assert middle is not None
        return (
            F.layer_norm(patches.float(), (self.sizes.hidden_size,)),
            F.layer_norm(middle.float(), (self.sizes.hidden_size,)),
            self.post_layernorm(tokens).float(),
            merger.members.transpose(1, 2),
        )


class PoolingHead(nn.Module):
    """SigLIP's attention pooling, which puts any set of tokens into the space of its text."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        sizes = Sizes.read(folder, "vision")
        self.heads = sizes.num_attention_heads
        with torch.device("meta"):
            self.probe = nn.Parameter(torch.empty(1, 1, sizes.hidden_size))
            self.attention = nn.MultiheadAttention(sizes.hidden_size, self.heads)
            self.layernorm = nn.LayerNorm(sizes.hidden_size, eps=1e-6)
            self.mlp = Mlp(sizes)
        load_weights(self, folder, "vision_model.head.")
        # There is one fixed query, so the keys' projection folds into it.
        query, key, value = self.attention.in_proj_weight.unflatten(0, (3, self.heads, -1))
        query_bias, _, value_bias = self.attention.in_proj_bias.unflatten(0, (3, self.heads, -1))
        probe = (query @ self.probe.flatten() + query_bias) * query_bias.shape[1] ** -0.5
        self.to_scores = nn.Buffer(torch.einsum("hd,hdw->wh", probe, key), persistent=False)
        self.to_values = nn.Buffer(value.transpose(1, 2).contiguous(), persistent=False)
        self.value_bias = nn.Buffer(value_bias.flatten(), persistent=False)

    def forward(self, tokens: Tensor, weights: Tensor) -> Tensor:
        """Tokens [batch, tokens, width], weights [batch, sets, tokens] → [batch, sets, width]."""
        scores = (tokens @ self.to_scores).transpose(1, 2)
        attention = (scores[:, :, None] + weights.clamp_min(1e-4).log()[:, None]).softmax(-1)
        # Mixing comes before the values' projection, as there are fewer sets than tokens.
        mixed = (attention.flatten(1, 2) @ tokens).unflatten(1, (self.heads, -1)) @ self.to_values
        pooled = self.attention.out_proj(mixed.transpose(1, 2).flatten(2) + self.value_bias)
        return F.normalize(pooled + self.mlp(self.layernorm(pooled)), dim=-1)


class TextTower(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.sizes = sizes = Sizes.read(folder, "text")
        width = sizes.hidden_size
        with torch.device("meta"):
            self.embeddings = nn.ModuleDict(
                {
                    "token_embedding": nn.Embedding(sizes.vocab_size, width),
                    "position_embedding": nn.Embedding(sizes.max_position_embeddings, width),
                }
            )
            self.encoder = Encoder(sizes)
            self.final_layer_norm = nn.LayerNorm(width, eps=1e-6)
            self.head = nn.Linear(width, width)
        load_weights(self, folder, "text_model.")

    def forward(self, token_ids: Tensor) -> tuple[Tensor]:
        """Padded ids [batch, 64] → unit vectors [batch, width]."""
        tokens = self.embeddings["token_embedding"](token_ids)
        tokens = tokens + self.embeddings["position_embedding"].weight
        for layer in self.encoder:
            tokens = layer.feed_forward(layer.attend(tokens)[0])
        return (F.normalize(self.head(self.final_layer_norm(tokens[:, -1])).float(), dim=-1),)
