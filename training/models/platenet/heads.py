"""PlateNet's heads as the one graph that follows the image tower."""

from __future__ import annotations

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewise.training.models.platenet.naming import DishHead, Namer, find_regions
from platewise.training.models.platenet.recipe import Recipe
from platewise.training.models.platenet.siglip import PoolingHead
from platewise.training.models.platenet.weighing import Weigher

CANDIDATES = 32
LANDMARKS = 256


class Lexicon(nn.Module):
    """What the text tower made of the food table, so that naming a food never has to run it."""

    def __init__(
        self,
        looks: Tensor,
        look_of: Tensor,
        recognised: Tensor,
        trained: Tensor,
        food: Tensor,
        not_food: Tensor,
    ) -> None:
        super().__init__()
        self.looks = nn.Buffer(looks.float(), persistent=False)  # [looks, width]
        self.look_of = nn.Buffer(look_of, persistent=False)  # [foods]
        self.recognised = nn.Buffer(recognised, persistent=False)  # A food for each first look.
        self.trained = nn.Buffer(trained, persistent=False)  # The foods that have their own keys.
        self.food = nn.Buffer(food.float(), persistent=False)  # [kinds, width]
        self.not_food = nn.Buffer(not_food.float(), persistent=False)  # [things, width]


class Heads(nn.Module):
    def __init__(self, recipe: Recipe, folder: Path, lexicon: Lexicon, dishes: int) -> None:
        super().__init__()
        features, trained = lexicon.looks.shape[1], len(lexicon.trained)
        self.lexicon = lexicon
        self.pool = PoolingHead(folder)
        self.weigher = Weigher(features, recipe.heads.width, trained, recipe.heads.dropout)
        self.namer = Namer(features, len(lexicon.recognised))
        self.dish = DishHead(features, dishes)
        self.food_threshold = nn.Buffer(torch.zeros(1))
        self.mean_food_photo = nn.Buffer(torch.zeros(features))
        self.weighed_photos = nn.Buffer(torch.zeros(LANDMARKS, features))
        self.familiar_between = nn.Buffer(torch.tensor([0.0, 1.0]))
        self.mean_look = nn.Buffer(lexicon.looks.mean(0), persistent=False)
        own_key = torch.zeros_like(lexicon.look_of)
        own_key[lexicon.trained] = torch.arange(1, trained + 1)
        self.own_key = nn.Buffer(own_key, persistent=False)

    def keys(self, rows: Tensor, own: Tensor | float = 1.0) -> Tensor:
        """The weigher's key for any rows of the food table. `own` scales the trained part."""
        text = self.lexicon.looks[self.lexicon.look_of[rows]] - self.mean_look
        own_keys = F.pad(self.weigher.own_keys, (0, 0, 1, 0))[self.own_key[rows]]
        keys: Tensor = self.weigher.key_from_text(F.normalize(text, dim=-1)) + own * own_keys
        return keys

    def embed(self, tokens: Tensor, shares: Tensor, grams: Tensor) -> tuple[Tensor, Tensor]:
        """The regions [batch, regions, patches], and the photo's embedding followed by theirs."""
        regions = find_regions(tokens, shares, grams)
        food = grams / (grams.amax(1, keepdim=True) + 1e-3)
        sets = torch.cat([torch.ones_like(food)[:, None], regions * food[:, None]], 1)
        return regions, self.pool(tokens, sets @ shares)

    def foodness(self, photo: Tensor) -> Tensor:
        """How much nearer the photo is to food than to anything else, in words and in pictures."""
        food, other = (
            (photo @ texts.T).amax(-1, keepdim=True)
            for texts in (self.lexicon.food, self.lexicon.not_food)
        )
        return food - other + 0.5 * photo @ self.mean_food_photo[:, None] - self.food_threshold

    def resemblance(self, photo: Tensor) -> Tensor:
        """To the nearest few of the photos whose grams the weigher was taught."""
        return (photo @ self.weighed_photos.T).topk(3).values.mean(-1, keepdim=True)

    def familiarity(self, photo: Tensor) -> Tensor:
        low, high = self.familiar_between.unbind()
        return ((self.resemblance(photo) - low) / (high - low)).clamp(0, 1)

    def forward(
        self,
        patches: Tensor,
        middle: Tensor,
        tokens: Tensor,
        shares: Tensor,
        listed: Tensor,
        caption: Tensor,
    ) -> tuple[Tensor, ...]:
        """The fields of a `Sight`. `listed` holds rows of the food table, padded with -1."""
        lexicon, weigher = self.lexicon, self.weigher
        present, rows = (listed >= 0).float(), listed.long().clamp_min(0)
        hidden = weigher(patches, middle, tokens, shares)
        grams = weigher.grams(hidden, self.keys(lexicon.trained))
        regions, embeddings = self.embed(tokens, shares, grams.sum(-1))

        photo, queries = embeddings[:, 0], self.namer.queries(embeddings)
        logits, likely = self.namer(queries, self.recognised_looks()).topk(CANDIDATES)
        listed_logits = queries @ lexicon.looks[lexicon.look_of[rows]].transpose(1, 2)
        return (
            grams,
            weigher.grams(hidden, self.keys(rows), present),
            weigher.free_scale(hidden)[:, None],
            self.familiarity(photo),
            regions,
            embeddings,
            lexicon.recognised[likely].int(),
            logits.softmax(-1),
            (listed_logits + (present[:, None] - 1) * 1e4).softmax(-1),
            self.dish(photo, caption).softmax(-1),
            self.foodness(photo),
        )

    def recognised_looks(self) -> Tensor:
        return self.lexicon.looks[: self.namer.prior.numel()]
