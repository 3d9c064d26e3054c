"""What the frozen towers make of photos and texts, cached on disk."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from torch import Tensor
from torch.utils.data import TensorDataset

from platewise.training.datasets.example import Example
from platewise.training.features import cached_outputs, photo_features
from platewise.training.models.platenet.towers import Towers
from platewise.training.models.platenet.views import FreeHand


class CachedTowers(Towers):
    def see(
        self, examples: Sequence[Example], view: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, ...]:
        photos = [example.photo for example in examples if example.photo]
        side = self.backbone.pixels * (2 if isinstance(view, FreeHand) else 1)
        key = f"platenet {self.folder} {self.backbone}"
        return photo_features(self.image, key, photos, (side, side), view)

    def read(self, texts: Sequence[str]) -> Tensor:
        key = repr(("platenet", self.folder, list(texts)))
        return cached_outputs(self.text, key, TensorDataset(self.token_ids(texts)))[0].float()
