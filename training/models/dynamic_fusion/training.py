"""The dynamic-fusion classifier on the training loop."""

from __future__ import annotations

from pathlib import Path

import torch
import torch.nn.functional as F
from sklearn.metrics import precision_score
from torch import Tensor
from torch.utils.data import TensorDataset

from platewise.errors import InputError
from platewise.training.backbone_graph import BackboneStep
from platewise.training.checkpoint import Checkpoint, halved, prefixed, trained_state
from platewise.training.features import cached_outputs, photo_features
from platewise.training.models.dynamic_fusion import pairs
from platewise.training.models.dynamic_fusion.calibration import calibrate
from platewise.training.models.dynamic_fusion.network import Classifier, Recipe
from platewise.training.models.dynamic_fusion.pairs import Pairs
from platewise.training.task import Batch, Scores, Task
from platewise.training.views import Photos

__all__ = ["Recipe", "prepare"]

OUTPUTS = ("photo", "caption", "fused")


def prepare(recipe: Recipe, data: Path) -> Task:
    photos, captions, dishes = pairs.read(recipe.data, data)
    train, validation = pairs.split_pairs(photos, captions, recipe.training)
    if not validation:
        raise InputError("Calibration needs validation examples. Raise training.validation_share.")
    model = Classifier(recipe, len(dishes))
    if recipe.adapt_from:
        _adapt(model, recipe.adapt_from)

    paths, size = [row.photo for row in photos if row.photo], (recipe.photo.size,) * 2
    views: list[Photos | Tensor] = [Photos(paths, size, view) for view in recipe.data.views()]
    if recipe.photo.tuning == "frozen":
        key = (
            f"fusion {model.photo.encoder.key} {recipe.heads.mish} {recipe.heads.pool_photo_first}"
        )
        views = [photo_features(model.photo, key, paths, size, v)[0] for v in recipe.data.views()]
    tokens = model.caption.tokens([row.caption or "" for row in captions])
    words = None
    if recipe.caption.tuning == "frozen":
        key = f"{model.caption.key} {tokens.tolist()}"
        (words,) = cached_outputs(model.caption, key, TensorDataset(tokens))
    labels = torch.tensor([dishes.index(row.dish or "") for row in captions])

    def loss(logits: Batch, batch: Batch) -> Tensor:
        # Each half has a loss of its own, because either may be asked alone. Only held-out
        # examples show how far to trust each, so the gate waits for calibration.
        outputs = OUTPUTS[:2] if recipe.heads.fusion == "gated" else OUTPUTS
        smoothing = recipe.heads.label_smoothing
        losses = [
            F.cross_entropy(logits[o], batch["dish"], label_smoothing=smoothing) for o in outputs
        ]
        return torch.stack(losses).sum()  # 14

    def finish(seen: Batch) -> Checkpoint:
        calibrated = calibrate(model.heads, seen)
        precision = precision_score(
            seen["dish"],
            seen["photo"].argmax(1),
            labels=range(len(dishes)),
            average=None,
            zero_division=0,
        )
        tensors = prefixed("model", trained_state(model))
        tensors |= prefixed("photo_ranges", BackboneStep(model.photo).ranges(Photos(paths, size)))
        ranges = BackboneStep(model.caption).ranges(TensorDataset(tokens))
        return Checkpoint(
            recipe.model_dump(mode="json"),
            halved(tensors | prefixed("caption_ranges", ranges)),
            preprocessing={"size": recipe.photo.size, "length": recipe.caption.length},
            vocabulary={"dishes": dishes, "photo_precision": precision.round(4).tolist()},
            scores=score(seen | calibrated),
        )

    return Task(
        model,
        Pairs(train, views, tokens, words, labels, shuffled=True),
        Pairs(validation, views[:1], tokens, words, labels, shuffled=False),
        loss=loss,
        labels=("dish",),
        score=score,
        finish=finish,
    )


def score(seen: Batch) -> Scores:
    top1 = {o: 100 * (seen[o].argmax(1) == seen["dish"]).float().mean().item() for o in OUTPUTS}
    return {"error": 100 - sum(top1.values()) / len(top1), **top1}


def _adapt(model: Classifier, run: Path) -> None:
    """Section 4.4. The classifiers and the calibration belong to the other run's dishes."""
    own = ("heads.classifiers", "heads.temperatures", "heads.gate")
    theirs = Checkpoint.read(run).part("model")
    shared = {name: t for name, t in trained_state(model).items() if not name.startswith(own)}
    for name, tensor in shared.items():
        if name not in theirs or theirs[name].shape != tensor.shape:
            raise InputError(f"{run} has other backbones or sizes than this recipe, at {name}.")
        tensor.copy_(theirs[name])
