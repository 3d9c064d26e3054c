"""The papers' pretrained networks: ViTs and BERT from Transformers, the rest timm's."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import timm
import torch
from pydantic import Field, PositiveInt
from tokenizers import Tokenizer
from torch import Tensor, nn

from platewise.errors import InputError
from platewise.training.cache import fingerprint
from platewise.training.hub import resolve
from platewise.training.tuning import Backbone, Tuned


class ImageBackbone(Backbone):
    size: PositiveInt = 224
    levels: tuple[int, ...] = Field((-1,), min_length=1)
    """The layers of a ViT, or the stages of another network, whose outputs the heads read."""


class TextBackbone(Backbone):
    length: int = Field(32, ge=3)
    """In tokens. A longer caption is cut."""


class ImageEncoder(Tuned):
    """`uint8` [batch, size, size, 3] to a feature map [batch, channels, rows, columns] a level."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: ImageBackbone) -> None:
        super().__init__()
        folder = resolve(settings.name)
        self.key = _key(settings, folder)
        self.size = settings.size
        config = json.loads((folder / "config.json").read_bytes())
        self.network: VisionTransformer | Pyramid
        if "architecture" in config:
            self.network = Pyramid(folder, settings)
            mean, deviation = config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"]
        elif config.get("model_type") in ("vit", "dinov2"):
            self.network = VisionTransformer(folder, settings)
            processor = json.loads((folder / "preprocessor_config.json").read_bytes())
            mean, deviation = processor["image_mean"], processor["image_std"]
        else:
            raise InputError(f"{settings.name} is not a ViT, a DINOv2 or a timm model.")
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(deviation), persistent=False)
        self.tune(settings)

    def forward(self, pixels: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The maps, and the class token [batch, channels] of each level where there is one."""
        images = (pixels.to(self.mean.dtype) - self.mean) / self.deviation
        return self.network(images.permute(0, 3, 1, 2))  # type: ignore[no-any-return]

    def blank(self) -> Tensor:
        return torch.zeros(1, self.size, self.size, 3, dtype=torch.uint8)


class VisionTransformer(nn.Module):
    """The pretrained parts, without the layers past the last level or any work on positions."""

    def __init__(self, folder: Path, settings: ImageBackbone) -> None:
        super().__init__()
        model = _pretrained(folder)
        layers = next(part for part in model.modules() if isinstance(part, nn.ModuleList))
        self.levels = _levels(settings, len(layers))
        self.layers, self.norm = layers[: max(self.levels) + 1], model.layernorm
        self.patches = model.embeddings.patch_embeddings.projection
        self.side = settings.size // model.config.patch_size
        self.class_token = model.embeddings.cls_token
        tokens = torch.empty(1, 1 + self.side**2, model.config.hidden_size)
        positions = model.embeddings.interpolate_pos_encoding(tokens, settings.size, settings.size)
        self.positions = nn.Parameter(positions.detach())

    def forward(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        tokens = self.patches(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], 1)
        tokens = tokens + self.positions
        states = [tokens := layer(tokens) for layer in self.layers]
        levels = [self.norm(states[level]) for level in self.levels]
        width, side = self.patches.out_channels, self.side
        maps = [level[:, 1:].transpose(1, 2).reshape(-1, width, side, side) for level in levels]
        return maps, [level[:, 0] for level in levels]


class Pyramid(nn.Module):
    """A network whose stages shrink the map: a CNN, or PVT."""

    def __init__(self, folder: Path, settings: ImageBackbone) -> None:
        super().__init__()
        name = f"local-dir:{folder}"
        self.whole = settings.levels == (-1,)
        if self.whole:  # The features that the classifier read, which come after the last stage.
            self.model = timm.create_model(name, pretrained=True, num_classes=0)
        else:
            self.model = timm.create_model(name, pretrained=True, features_only=True)
            self.levels = _levels(settings, len(self.model.feature_info.channels()))  # type: ignore[operator, union-attr]

    def forward(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        if self.whole:
            return [self.model.forward_features(images)], []  # type: ignore[operator]
        maps = self.model(images)
        return [maps[level] for level in self.levels], []


class TextEncoder(Tuned):
    """Token ids [batch, length], padded with 0, to features [batch, length, width]."""

    def __init__(self, settings: TextBackbone) -> None:
        super().__init__()
        folder = resolve(settings.name)
        self.key = _key(settings, folder)
        model = _pretrained(folder)
        if model.config.model_type != "bert":
            raise InputError(f"{settings.name} is not a BERT.")
        self.embeddings, self.layers = model.embeddings, model.encoder.layer
        self.width: int = model.config.hidden_size
        # The server reads this same tokenizer, with its length, from the exported assets.
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(settings.length)
        self.tokenizer.enable_padding(length=settings.length)
        self.tune(settings)

    def tokens(self, captions: list[str]) -> Tensor:
        return torch.tensor([row.ids for row in self.tokenizer.encode_batch(captions)]).int()

    def forward(self, tokens: Tensor) -> Tensor:
        states: Tensor = self.embeddings(tokens, torch.zeros_like(tokens))
        # Finite in FP16, where the usual lowest float would overflow.
        padding = (tokens == 0)[:, None, None].to(states.dtype) * -1e4
        for layer in self.layers:
            states = layer(states, padding)
        return states


def _pretrained(folder: Path) -> Any:
    from transformers import AutoModel, logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()  # It lists the pre-training heads that are left out.
    return AutoModel.from_pretrained(folder, dtype=torch.float32)


def _levels(settings: ImageBackbone, depth: int) -> list[int]:
    if not all(-depth <= level < depth for level in settings.levels):
        raise InputError(f"{settings.name} has levels 0 to {depth - 1}, not {settings.levels}.")
    return [level % depth for level in settings.levels]


def _key(settings: Backbone, folder: Path) -> str:
    """What the cached features of an encoder depend on."""
    return f"{settings!r} {fingerprint(sorted(folder.glob('*.safetensors')))}"
