"""Train the head that weighs. `finishing` then fits the rest on what it finds."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import ConcatDataset, Dataset

from platewise.contract import NUTRIENTS
from platewise.errors import InputError
from platewise.foods import MASS, FoodTable
from platewise.training.datasets import food101
from platewise.training.models.platenet import vocabulary
from platewise.training.models.platenet.finishing import Finisher
from platewise.training.models.platenet.frozen import CachedTowers
from platewise.training.models.platenet.heads import Heads, Lexicon
from platewise.training.models.platenet.recipe import Recipe
from platewise.training.models.platenet.serving import FEATURES
from platewise.training.models.platenet.sources import Features, Source, gather, unlabelled
from platewise.training.task import Batch, Scores, Task

__all__ = ["Recipe", "prepare"]

FREE_HAND = -1


@dataclass
class Weighed(Dataset[Batch]):
    """Each example in a random one of `views`, or a random `share` of them."""

    source: Source
    views: list[Features]
    camera: int
    ingredient_ids: list[str]
    share: float = 1.0

    def __len__(self) -> int:
        return round(len(self.source.rows) * self.share)

    def __getitem__(self, at: int) -> Batch:
        at = at if self.share == 1 else int(torch.randint(len(self.source.rows), ()))
        example, row = self.source.examples[at], self.source.rows[at]
        view = self.views[int(torch.randint(len(self.views), ()))]
        return {
            **{name: features[row] for name, features in zip(FEATURES, view, strict=True)},
            "camera": torch.tensor(self.camera),
            "totals": torch.tensor([example.totals.get(name, 0.0) for name in NUTRIENTS]),
            "grams": torch.tensor([example.grams.get(i, 0.0) for i in self.ingredient_ids]),
        }


class Weighing(nn.Module):
    """The weigher on a batch, both without and with the list of each plate's ingredients."""

    def __init__(self, heads: Heads, per_gram: Tensor, mean_totals: Tensor, cameras: int) -> None:
        super().__init__()
        self.heads = heads
        self.log_scales = nn.Parameter(torch.zeros(cameras))
        self.per_gram = nn.Buffer(per_gram, persistent=False)
        self.mean_totals = nn.Buffer(mean_totals, persistent=False)

    def scales(self) -> Tensor:
        """The first camera defines the unit."""
        return (8 * (self.log_scales - self.log_scales[0])).exp()

    def forward(self, batch: Batch) -> Batch:
        weigher, trained = self.heads.weigher, self.heads.lexicon.trained
        hidden = weigher(*(batch[name].float() for name in FEATURES))
        # Now and then a food has only its name for a key, as do foods that were never weighed.
        own = torch.rand(len(trained), 1, device=trained.device) > 0.1 * self.training
        keys, camera = self.heads.keys(trained, own), batch["camera"]
        grams, free_scale = weigher.grams(hidden, keys).sum(1), weigher.free_scale(hidden)
        scale = torch.where(camera == FREE_HAND, free_scale, self.scales()[camera])[:, None]
        return {
            "estimated": grams * scale,
            "listed": weigher.grams(hidden, keys, (batch["grams"] > 0).float()).sum(1) * scale,
            "free_mass_g": grams.sum(1) * free_scale,
        }

    def loss(self, outputs: Batch, batch: Batch) -> Tensor:
        true_g, mass_g = batch["grams"], batch["totals"][:, MASS]
        itemised = true_g.sum(1) > 0  # ECUSTFD gives only the mass.
        loss = 0.3 * F.smooth_l1_loss(
            (outputs["free_mass_g"] + 20).log(), (mass_g + 20).log(), beta=0.05
        )
        with torch.autocast(true_g.device.type, enabled=False):
            for grams, weight in ((outputs["estimated"], 1.0), (outputs["listed"], 0.5)):
                pmae = ((grams @ self.per_gram - batch["totals"]).abs() / self.mean_totals).mean(1)
                misplaced = (grams - true_g).abs().sum(1) / self.mean_totals[MASS]
                shares = F.normalize(grams, p=1) + 1e-6
                surprise = -(F.normalize(true_g, p=1) * shares.log()).sum(1)
                loss = loss + weight * (itemised * (pmae + 0.3 * misplaced + 0.1 * surprise)).mean()
        return loss

    def score(self, outputs: Batch) -> Scores:
        true = outputs["totals"]
        errors = {
            name: (outputs[key].float() @ self.per_gram.cpu() - true).abs().mean(0) / true.mean(0)
            for name, key in (("error", "estimated"), ("error_with_list", "listed"))
        }
        return {name: 100 * float(error.mean()) for name, error in errors.items()}


def prepare(recipe: Recipe, data: Path) -> Task:
    if not recipe.training.validation_share:
        raise InputError("PlateNet calibrates on held-out plates. Set training.validation_share.")
    words = vocabulary.build(data)
    towers = CachedTowers(recipe, unlabelled(recipe, data), words.looks)
    table, sources = FoodTable.from_rows(words.rows), gather(recipe, data, towers)
    plates = [example for camera in sources.train.plates for example in camera.examples]
    weighed_ids = {food_id for example in plates for food_id in example.grams}
    trained = [row for row, food_id in enumerate(table.ids) if food_id in weighed_ids]
    ids, dishes = [table.ids[row] for row in trained], food101.classes(data)

    lexicon = Lexicon(
        towers.read(words.looks),
        torch.tensor(words.look_of),
        torch.tensor(words.recognised),
        torch.tensor(trained),
        towers.read(vocabulary.FOOD),
        towers.read(vocabulary.NOT_FOOD),
    )
    module = Weighing(
        Heads(recipe, towers.folder, lexicon, len(dishes)),
        torch.tensor(table.per_unit[trained, : len(NUTRIENTS)]).float(),
        torch.tensor([[plate.totals[name] for name in NUTRIENTS] for plate in plates]).mean(0),
        len(recipe.data.cameras),
    )
    train, pieces = list(enumerate(sources.train.plates)), sources.train.pieces
    first = sources.validation.plates[0]
    finisher = Finisher(recipe, module.heads, towers, sources, words, dishes)
    return Task(
        module,
        train=ConcatDataset(
            [Weighed(source, source.same_camera, camera, ids) for camera, source in train]
            + [Weighed(source, source.free_hand, FREE_HAND, ids, 0.5) for _, source in train]
            + [Weighed(pieces, pieces.free_hand, FREE_HAND, ids, 0.2)]
        ),
        validation=Weighed(first, first.same_camera[:1], 0, ids),
        loss=module.loss,
        labels=("totals",),
        score=module.score,
        finish=lambda _: finisher.checkpoint(module.scales().tolist()),
    )
