"""The classifier as the graphs of `dynamic_fusion`."""

from __future__ import annotations

import json

import torch
from torch import Tensor, nn

from platewise.training.backbone_graph import BackboneStep
from platewise.training.checkpoint import Checkpoint, restore
from platewise.training.graph import Graph
from platewise.training.models.dynamic_fusion.model import Heads
from platewise.training.models.dynamic_fusion.network import Classifier, Recipe


class Probabilities(nn.Module):
    """Calibrated [batch, 3, dishes]: from the photo, from the caption, and from both."""

    def __init__(self, heads: Heads) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, places: Tensor, words: Tensor, tokens: Tensor) -> tuple[Tensor]:
        logits = torch.stack(list(self.heads(places, words, tokens).values()), 1)
        return ((logits / self.heads.temperatures[:, None]).softmax(2),)


class ServedClassifier:
    ensemble = "dynamic_fusion"

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.dishes = checkpoint, checkpoint.vocabulary["dishes"]
        self.model = Classifier(Recipe.model_validate(checkpoint.recipe), len(self.dishes)).eval()
        restore(self.model, checkpoint.part("model"))

    def graphs(self) -> dict[str, Graph]:
        model, part = self.model, self.checkpoint.part
        pixels = model.photo.encoder.blank().repeat(2, 1, 1, 1)
        tokens = model.caption.tokens([f"Homemade {dish} recipe" for dish in self.dishes[:2]])
        photo, places = BackboneStep(model.photo).graph(
            {"PIXELS": pixels}, "PLACES", part("photo_ranges")
        )
        caption, words = BackboneStep(model.caption).graph(
            {"TOKENS": tokens}, "WORDS", part("caption_ranges")
        )
        features = {"PLACES": places, "WORDS": words, "TOKENS": tokens}
        return {
            "dynamic_fusion_backbone": photo,
            "dynamic_fusion_text": caption,
            "dynamic_fusion_heads": Graph(
                Probabilities(model.heads).eval(), features, ("PROBABILITIES",)
            ),
        }

    def assets(self) -> dict[str, bytes]:
        settings = {"size": self.checkpoint.preprocessing["size"], "dishes": self.dishes}
        return {
            "classifier.json": json.dumps(settings).encode(),
            "tokenizer.json": self.model.caption.tokenizer.to_str().encode(),
        }


def load(checkpoint: Checkpoint) -> ServedClassifier:
    return ServedClassifier(checkpoint)
