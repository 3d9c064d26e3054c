"""A recipe's frozen towers, loaded when they are first needed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from platewise.tokens import Tokenizer
from platewise.training.hub import resolve
from platewise.training.models.platenet.recipe import Backbone
from platewise.training.models.platenet.siglip import ImageTower, TextTower


class Towers:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.folder = resolve(backbone.name)

    @cached_property
    def image(self) -> ImageTower:
        tower = ImageTower(self.folder, self.backbone.pixels, dict(self.backbone.merges))
        if self.backbone.colour_blur:
            tower.embeddings.blur_colour(self.backbone.colour_blur)
        return tower.eval()

    @cached_property
    def text(self) -> TextTower:
        return TextTower(self.folder).eval()

    def token_ids(self, texts: Sequence[str]) -> Tensor:
        return torch.from_numpy(np.stack(list(map(Tokenizer(self.folder), texts))))
