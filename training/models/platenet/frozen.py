"""What the frozen towers make of photos and texts, cached on disk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import TensorDataset

from platewise.tokens import Tokenizer
from platewise.training.datasets.example import Example
from platewise.training.features import cached_outputs, photo_features
from platewise.training.hub import resolve
from platewise.training.models.platenet.recipe import Backbone
from platewise.training.models.platenet.siglip import ImageTower, TextTower
from platewise.training.models.platenet.views import FreeHand


class Towers:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.folder = resolve(backbone.name)

    @cached_property
    def image(self) -> ImageTower:
        return ImageTower(self.folder, self.backbone.pixels, dict(self.backbone.merges)).eval()

    @cached_property
    def text(self) -> TextTower:
        return TextTower(self.folder).eval()

    def token_ids(self, texts: Sequence[str]) -> Tensor:
        return torch.from_numpy(np.stack(list(map(Tokenizer(self.folder), texts))))

    def see(
        self, examples: Sequence[Example], view: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, ...]:
        photos = [example.photo for example in examples if example.photo]
        side = self.backbone.pixels * (2 if isinstance(view, FreeHand) else 1)
        key = f"platenet {self.folder} {self.image.tokens_after}"
        return photo_features(self.image, key, photos, (side, side), view)

    def read(self, texts: Sequence[str]) -> Tensor:
        key = repr(("platenet", self.folder, list(texts)))
        return cached_outputs(self.text, key, TensorDataset(self.token_ids(texts)))[0].float()
