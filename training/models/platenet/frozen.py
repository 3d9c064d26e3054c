"""The image tower's adapters, and what the towers make of photos and texts, cached on disk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils.data import TensorDataset

from platewise.training.cache import cache_entry, fingerprint
from platewise.training.checkpoint import halved
from platewise.training.datasets.example import Example
from platewise.training.features import cached_outputs, photo_features
from platewise.training.models.platenet.distilling import Description, distil, find_order
from platewise.training.models.platenet.recipe import Recipe
from platewise.training.models.platenet.siglip import Sizes
from platewise.training.models.platenet.towers import Towers
from platewise.training.models.platenet.views import FreeHand

ADAPTERS_FILE = "adapters.safetensors"


class CachedTowers(Towers):
    def __init__(self, recipe: Recipe, photos: Sequence[Path], looks: Sequence[str]) -> None:
        """`photos`, and the `looks` of foods that they will be matched to, teach the adapters."""
        super().__init__(recipe, {})
        self.key = f"platenet {self.folder} {self.backbone} {self.distillation}"
        if self.distillation.steps:
            self.key += f" in order {fingerprint(photos)}"
            folder = cache_entry(
                "adapters", self.key, lambda into: self._distil(photos, looks, into)
            )
            self.adapters = load_file(folder / ADAPTERS_FILE)

    def _distil(self, photos: Sequence[Path], looks: Sequence[str], into: Path) -> None:
        unmerged = self.backbone.model_copy(update={"merges": ()})
        published = Sizes.read(self.folder, "vision").image_size
        teacher = self.build(unmerged.model_copy(update={"pixels": published}))
        layers = [layer for layer, _ in self.backbone.merges]
        order = find_order(self.build(unmerged), layers, photos) if layers else None
        student = self.build(self.backbone, order, adaptable=True)
        description = Description(self.folder, self.read(looks))
        adapters = distil(student, teacher, description, photos, self.distillation)
        save_file(halved(adapters), into / ADAPTERS_FILE)

    def see(
        self, examples: Sequence[Example], view: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, ...]:
        photos = [example.photo for example in examples if example.photo]
        side = self.backbone.pixels * (2 if isinstance(view, FreeHand) else 1)
        return photo_features(self.image, self.key, photos, (side, side), view)

    def read(self, texts: Sequence[str]) -> Tensor:
        key = repr(("platenet", self.folder, list(texts)))
        return cached_outputs(self.text, key, TensorDataset(self.token_ids(texts)))[0].float()
