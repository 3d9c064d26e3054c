"""RDINet's recipe, and the whole network that one describes."""

from __future__ import annotations

import torch
from pydantic import NonNegativeFloat
from torch import nn

from platewise.plate_inputs import DepthCamera, PlateInputs
from platewise.training import recipe
from platewise.training.encoders import ImageBackbone
from platewise.training.models.rdinet.grams import GramsHead
from platewise.training.models.rdinet.model import FeatureExtractor, Heads, Sizes
from platewise.training.plates import PlateData, features_of
from platewise.training.recipe import Share
from platewise.training.task import Batch


class Data(PlateData):
    list_dropout: Share = 0
    """How often a plate trains without its list. Above 0, the list is optional when served."""
    ingredient_dropout: Share = 0
    depth: DepthCamera = DepthCamera()


class Recipe(recipe.Recipe):
    data: Data
    backbone: ImageBackbone
    heads: Sizes = Sizes()
    grams_loss: NonNegativeFloat = 0
    """The weight of the side task in `grams.py`, which only Nutrition5k has the labels for."""


class RDINet(nn.Module):
    def __init__(self, recipe: Recipe, inputs: PlateInputs) -> None:
        super().__init__()
        self.data = recipe.data
        self.backbone = FeatureExtractor(recipe.backbone, recipe.heads)
        ingredients = len(inputs.multi_hot([]))
        self.heads = Heads(self.backbone.channels, ingredients, len(inputs.nutrients), recipe.heads)
        self.grams: GramsHead | None = None

    def forward(self, batch: Batch) -> Batch:
        tokens = self.heads.integrate(features_of(self.backbone, batch))
        listed, outputs = batch["listed"].float(), {}
        if self.training:
            listed = listed * (torch.rand_like(listed[:, :1]) >= self.data.list_dropout)
            listed = listed * (torch.rand_like(listed) >= self.data.ingredient_dropout)
            outputs = {"grams": self.grams(tokens)} if self.grams else {}
        elif self.data.list_dropout:
            outputs = {"unlisted": self.heads.regress(tokens, torch.zeros_like(listed))}
        return {"predicted": self.heads.regress(tokens, listed), **outputs}
