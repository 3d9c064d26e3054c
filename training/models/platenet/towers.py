"""A recipe's frozen towers, loaded when they are first needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from platewise.tokens import Tokenizer
from platewise.training import tuning
from platewise.training.checkpoint import restore
from platewise.training.hub import resolve
from platewise.training.models.platenet.recipe import Backbone, Recipe
from platewise.training.models.platenet.siglip import ImageTower, TextTower


class Towers:
    def __init__(self, recipe: Recipe, adapters: Mapping[str, Tensor]) -> None:
        self.backbone, self.distillation = recipe.backbone, recipe.distillation
        self.adapters = adapters
        self.folder = resolve(recipe.backbone.name)

    @cached_property
    def image(self) -> ImageTower:
        """As it is served."""
        order = self.adapters.get("order")
        tower = self.build(self.backbone, order, adaptable=bool(self.distillation.steps))
        restore(tower, self.adapters)
        tuning.merge_adapters(tower)
        return tower

    def build(
        self, backbone: Backbone, order: Tensor | None = None, *, adaptable: bool = False
    ) -> ImageTower:
        tower = ImageTower(self.folder, backbone.pixels, dict(backbone.merges), order)
        if backbone.colour_blur:
            tower.embeddings.blur_colour(backbone.colour_blur)
        if adaptable:
            rank = self.distillation.rank
            # Whether a run builds a tower depends on its cache, and the rest of it must not.
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                tower.tune(tuning.Backbone(name=backbone.name, tuning="lora", lora_rank=rank))
        return tower.eval()

    @cached_property
    def text(self) -> TextTower:
        return TextTower(self.folder).eval()

    def token_ids(self, texts: Sequence[str]) -> Tensor:
        return torch.from_numpy(np.stack(list(map(Tokenizer(self.folder), texts))))
