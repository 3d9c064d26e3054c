"""After the weigher has trained: the heads that name, the calibrations and the checkpoint."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from platewise.analysis.order import Kitchen
from platewise.analysis.settings import Settings
from platewise.analysis.sight import Sight
from platewise.contract import MAX_INGREDIENTS
from platewise.foods import FoodTable
from platewise.profile import Menu, MenuItem
from platewise.training.checkpoint import Checkpoint, halved, prefixed, trained_state
from platewise.training.datasets.example import Example
from platewise.training.models.platenet import fitting, vocabulary
from platewise.training.models.platenet.frozen import CachedTowers
from platewise.training.models.platenet.heads import LANDMARKS, Heads
from platewise.training.models.platenet.held_out import HeldOut, Seen, calibrate
from platewise.training.models.platenet.recipe import Recipe
from platewise.training.models.platenet.sources import Features, Source, Sources, Split
from platewise.training.models.platenet.vocabulary import Vocabulary
from platewise.training.ranges import record_ranges
from platewise.training.views import load_photo

# The share of the training photos that is called not food. Nothing but food is trained on.
FOOD_REFUSED = 0.01


@dataclass(frozen=True)
class Regions:
    """What the trained weigher finds in a source's photos."""

    examples: list[Example]
    embeddings: Tensor
    """[photos, 1 + regions, width]"""
    grams: Tensor
    """[photos, regions, trained ingredients], among the true ingredients where those are known."""


def whole_photos(sources: Sequence[Regions]) -> Tensor:
    return torch.cat([found.embeddings[:, 0] for found in sources])


@dataclass
class Finisher:
    recipe: Recipe
    heads: Heads
    towers: CachedTowers
    sources: Sources
    words: Vocabulary
    dishes: list[str]

    def __post_init__(self) -> None:
        self.table = FoodTable.from_rows(self.words.rows)
        self.row_of = {food_id: row for row, food_id in enumerate(self.table.ids)}
        self.trained: list[int] = self.heads.lexicon.trained.tolist()

    @torch.no_grad()
    def checkpoint(self, camera_scales: list[float]) -> Checkpoint:
        train, validation = self.sources.train, self.sources.validation
        plates = [self.regions(camera) for camera in train.plates]
        pieces, dishes = self.regions(train.pieces), self.regions(train.dishes)
        moved_plates, moved_dishes = (
            self.regions(source, source.free_hand[0]) for source in (train.plates[0], train.dishes)
        )
        self.fit_familiarity([*plates, moved_plates, pieces], [dishes, moved_dishes])
        self.fit_namer([*plates, moved_plates], [pieces, dishes])
        scores = self.fit_dishes([dishes, moved_dishes], [self.regions(validation.dishes)])
        self.fit_foodness([*plates, pieces, dishes])

        settings = Settings(
            backbone=self.recipe.backbone.name,
            pixels=self.recipe.backbone.pixels,
            width=self.heads.lexicon.looks.shape[1],
            dishes=self.dishes,
            trained=self.trained,
            helpings=self.embedded(vocabulary.helpings()),
        )
        held_out = HeldOut(
            {
                f"nutrition5k-{view}": (scale, self.seen(source))
                for view, scale, source in zip(
                    self.recipe.data.cameras, camera_scales, validation.plates, strict=True
                )
            },
            self.seen(validation.pieces),
            self.seen(self.sources.restaurants),
            Menu(
                backbone=self.recipe.backbone.name,
                items=self.embedded(
                    {n: {"calories_kcal": c} for n, c in self.sources.menu.items()}
                ),
            ),
        )
        settings, profiles, errors = calibrate(Kitchen(settings, self.table, {}), held_out)
        tensors = {
            **prefixed("adapters", self.towers.adapters),
            **prefixed("heads", trained_state(self.heads)),
            **prefixed("lexicon", dict(self.heads.lexicon.named_buffers())),
            **self.ranges(train),
        }
        return Checkpoint(
            self.recipe.model_dump(mode="json"),
            halved(tensors),
            settings.model_dump(),
            {"foods": self.words.rows, "profiles": [p.model_dump() for p in profiles]},
            scores | errors,
        )

    def regions(self, source: Source, view: Features | None = None) -> Regions:
        heads, ids = self.heads, [self.table.ids[row] for row in self.trained]
        present = torch.tensor([[i in e.grams for i in ids] for e in source.examples]).float()
        keys, embeddings, grams = heads.keys(heads.lexicon.trained), [], []
        for features, listed in zip(source.batches(view), present.split(32), strict=True):
            hidden = heads.weigher(*features)
            *_, tokens, shares = features
            regions, found = heads.embed(tokens, shares, heads.weigher.grams(hidden, keys).sum(-1))
            embeddings.append(found)
            grams.append(regions @ heads.weigher.grams(hidden, keys, listed))
        return Regions(source.examples, torch.cat(embeddings), torch.cat(grams))

    def fit_namer(self, plates: Sequence[Regions], labelled: Sequence[Regions]) -> None:
        """A plate's regions hold what the weigher says. Another photo's hold its one label."""
        labels = [self.table.names[row] for row in self.trained]
        own = [[e.dish or e.ingredients[-1] for e in found.examples] for found in labelled]
        labels += sorted({label for each in own for label in each})
        grams = [
            torch.nn.functional.pad(found.grams, (0, len(labels) - len(self.trained)))
            for found in plates
        ]
        for found, names in zip(labelled, own, strict=True):
            columns = torch.tensor([labels.index(name, len(self.trained)) for name in names])
            single = torch.tensor([len(e.ingredients) < 2 for e in found.examples])
            chosen = torch.eye(len(labels))[columns] * single[:, None]
            grams.append(found.grams.sum(-1, keepdim=True) * chosen[:, None])
        recognised, looks = self.words.recognised, self.heads.recognised_looks()
        accepted = fitting.acceptable_looks(
            labels,
            self.towers.read(labels),
            self.words.looks[: len(recognised)],
            looks,
            torch.from_numpy(self.table.categories[recognised]),
        )
        embeddings = torch.cat([found.embeddings for found in (*plates, *labelled)])
        fitting.fit_namer(self.heads.namer, looks, accepted, embeddings, torch.cat(grams))

    def fit_dishes(
        self, train: Sequence[Regions], validation: Sequence[Regions]
    ) -> dict[str, float]:
        def labels(examples: list[Example]) -> Tensor:
            return torch.tensor([self.dishes.index(example.dish or "") for example in examples])

        head, names = self.heads.dish, self.towers.read(self.dishes)
        photos = [
            (whole_photos(side), torch.cat([labels(found.examples) for found in side]))
            for side in (train, validation)
        ]
        titles = [
            (self.towers.read([e.caption or "" for e in split.titles]), labels(split.titles))
            for split in (self.sources.train, self.sources.validation)
        ]
        seen = fitting.fit_classifier(head.from_photo, names, *photos), photos[1][1]
        read = fitting.fit_classifier(head.from_caption, names, *titles), titles[1][1]
        fitting.fit_gate(head, seen, read)
        return {
            f"top1_{name}": 100 * float((logits.argmax(1) == true).float().mean())
            for name, (logits, true) in (("photo", seen), ("title", read))
        }

    def fit_familiarity(self, weighed: Sequence[Regions], unweighed: Sequence[Regions]) -> None:
        """It runs from 0 for most restaurant meals to 1 for most held-out plates."""
        heads, photos = self.heads, whole_photos(weighed)
        landmarks = photos[torch.linspace(0, len(photos) - 1, LANDMARKS).long()]
        # Likeness alone wavers with a file's compression. What sets the two kinds apart does not.
        apart = fitting.discriminant(photos, whole_photos(unweighed))
        heads.weighed_photos.copy_(landmarks + apart)
        low, high = (
            heads.resemblance(whole_photos([self.regions(source)])).quantile(share)
            for source, share in (
                (self.sources.restaurants, 0.85),
                (self.sources.validation.plates[0], 0.1),
            )
        )
        heads.familiar_between.copy_(torch.stack([low, high.maximum(low + 0.1)]))

    def fit_foodness(self, foods: Sequence[Regions]) -> None:
        heads, photos = self.heads, whole_photos(foods)
        heads.mean_food_photo.copy_(photos.mean(0))
        heads.food_threshold.add_(heads.foodness(photos).quantile(FOOD_REFUSED))

    def seen(self, source: Source) -> list[Seen]:
        lists = [
            [self.row_of[i] for i in example.grams if i in self.row_of][:MAX_INGREDIENTS]
            for example in source.examples
        ]
        padded = torch.tensor([rows + [-1] * (MAX_INGREDIENTS - len(rows)) for rows in lists])
        sights: list[Sight] = []
        for features, listed in zip(source.batches(), padded.split(32), strict=False):
            outputs = self.heads(*features, listed, torch.zeros_like(features[0][:, 0]))
            sights += [Sight(*row) for row in zip(*(x.numpy() for x in outputs), strict=True)]
        return [Seen(*each) for each in zip(source.examples, sights, lists, strict=True)]

    def embedded(self, servings: dict[str, dict[str, float]]) -> list[MenuItem]:
        texts = self.towers.read(list(servings)).double().round(decimals=4).tolist()
        return [
            MenuItem(name=name, serving=serving, embedding=text)
            for (name, serving), text in zip(servings.items(), texts, strict=True)
        ]

    def ranges(self, train: Split) -> dict[str, Tensor]:
        def some(examples: list[Example], count: int) -> list[Example]:
            return examples[:: max(1, len(examples) // count)]

        sources = [(train.plates[0], 16), (train.pieces, 8), (train.dishes, 100)]
        size = (self.recipe.backbone.pixels,) * 2
        photos = [
            load_photo(example.photo, size)
            for source, count in sources
            for example in some(source.examples, count)
            if example.photo
        ]
        # Negatives, grey and blank frames stand in for photos that are not of food.
        strange = [255 - photo for photo in photos[::8]]
        strange += [photo[..., :1].expand(-1, -1, 3) for photo in photos[4::16]]
        photos += [*strange, photos[0] * 0, photos[0] * 0 + 255]
        texts = [example.caption or "" for example in some(train.titles, 40)] + self.dishes[::4]
        image = record_ranges(self.towers.image, zip(torch.stack(photos).split(8)))
        text = record_ranges(self.towers.text, zip(self.towers.token_ids(texts).split(8)))
        return prefixed("image_ranges", image) | prefixed("text_ranges", text)
