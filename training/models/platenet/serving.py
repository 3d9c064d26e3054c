"""PlateNet as the graphs and files of `analyze`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from platewise import foods, profile, tokens
from platewise.analysis import settings
from platewise.analysis.sight import Sight
from platewise.contract import MAX_INGREDIENTS
from platewise.training.checkpoint import Checkpoint, restore
from platewise.training.graph import Graph
from platewise.training.hub import resolve
from platewise.training.models.platenet.heads import Heads, Lexicon
from platewise.training.models.platenet.recipe import Recipe
from platewise.training.models.platenet.towers import Towers

FEATURES = ("PATCHES", "MIDDLE", "TOKENS", "SHARES")


@dataclass(frozen=True)
class PlateNet:
    checkpoint: Checkpoint
    recipe: Recipe
    ensemble: str = "analyze"

    def untuned(self) -> PlateNet:
        """The same weights with no token merged: what benchmarks and accuracy are compared with."""
        backbone = self.recipe.backbone.model_copy(update={"merges": ()})
        return replace(self, recipe=self.recipe.model_copy(update={"backbone": backbone}))

    @torch.no_grad()
    def graphs(self) -> dict[str, Graph]:
        checkpoint = self.checkpoint
        towers = Towers(self.recipe, checkpoint.part("adapters"))
        lexicon = Lexicon(**checkpoint.part("lexicon"))
        heads = Heads(self.recipe, towers.folder, lexicon, len(checkpoint.preprocessing["dishes"]))
        restore(heads, checkpoint.part("heads"))

        side = self.recipe.backbone.pixels
        noise = torch.Generator().manual_seed(0)
        pixels = torch.randint(256, (2, side, side, 3), dtype=torch.uint8, generator=noise)
        token_ids = towers.token_ids(["fried rice with egg", "my grandmother's apple pie"])
        listed = torch.full((2, MAX_INGREDIENTS), -1, dtype=torch.int32)
        listed[:, :3] = lexicon.trained[:3]
        features = dict(zip(FEATURES, towers.image(pixels), strict=True))
        return {
            "analyze_backbone": Graph(
                towers.image,
                {"PIXELS": pixels},
                FEATURES,
                heavy=True,
                ranges=checkpoint.part("image_ranges"),
                steady=True,
                comparable=unmerged,
            ),
            "analyze_text": Graph(
                towers.text,
                {"TOKEN_IDS": token_ids},
                ("TEXT",),
                heavy=True,
                ranges=checkpoint.part("text_ranges"),
            ),
            "analyze_heads": Graph(
                heads.eval(),
                {**features, "LISTED": listed, "TEXT": lexicon.looks[:2]},
                Sight.names(),
                bears_bf16=True,
                comparable=without_rows,
            ),
        }

    def assets(self) -> dict[str, bytes]:
        vocabulary = self.checkpoint.vocabulary
        return {
            settings.FILE_NAME: json.dumps(self.checkpoint.preprocessing).encode(),
            foods.FILE_NAME: json.dumps(vocabulary["foods"]).encode(),
            tokens.FILE_NAME: (resolve(self.recipe.backbone.name) / tokens.FILE_NAME).read_bytes(),
            **{
                f"{profile.FOLDER}/{camera['name']}.json": json.dumps(camera).encode()
                for camera in vocabulary["profiles"]
            },
        }


def unmerged(features: Sequence[Tensor]) -> Sequence[Tensor]:
    """Rounding reorders the tokens and shifts their shares, but hardly their mean."""
    patches, middle, merged, shares = features
    return patches, (shares @ middle).mean(1), (shares @ merged).mean(1)


def without_rows(sight: Sequence[Tensor]) -> Sequence[Tensor]:
    """Rounding swaps candidates that are equally likely."""
    return [tensor for name, tensor in zip(Sight.names(), sight, strict=True) if name != "LIKELY"]


def load(checkpoint: Checkpoint) -> PlateNet:
    return PlateNet(checkpoint, Recipe.model_validate(checkpoint.recipe))
