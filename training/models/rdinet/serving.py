"""RDINet as the graphs of `rdinet` or `rdinet_rgb`: folded, with a heatmap for each nutrient."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewise.plate_inputs import PlateInputs
from platewise.training.backbone_graph import BackboneStep
from platewise.training.checkpoint import Checkpoint, restore
from platewise.training.folding import chain, linear, norm_after
from platewise.training.models.rdinet.model import FeatureIntegration, Heads, IngredientMixing
from platewise.training.models.rdinet.network import RDINet, Recipe
from platewise.training.plates import ServedRegressor


class FoldedIntegration(nn.Module):
    """Equations 13 and 14 as one layer."""

    def __init__(self, block: FeatureIntegration) -> None:
        super().__init__()
        weights = torch.block_diag(*(level.get_parameter("weight") for level in block.levels))
        biases = torch.cat([level.get_parameter("bias") for level in block.levels])
        self.layer = norm_after(chain(linear(weights, biases), block.merge), block.norm)

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        return F.relu(self.layer(torch.cat(list(levels), -1)))


class FoldedMixing(nn.Module):
    """Equations 15 to 22. A softmax over one key is 1, so the attention is just its value."""

    def __init__(self, mixing: IngredientMixing) -> None:
        super().__init__()
        of_meaning, of_seen = mixing.expand.weight.chunk(2, 1)
        bias = mixing.expand.bias
        self.embed, self.contract = mixing.embed, mixing.contract
        self.from_list = chain(mixing.encode, linear(of_meaning, bias))
        self.from_tokens = chain(mixing.project, linear(of_seen, torch.zeros_like(bias)))
        self.value = chain(mixing.encode, mixing.value) if mixing.kind == "one_key" else None

    def forward(self, tokens: Tensor, listed: Tensor) -> Tensor:
        embedded = F.relu(self.embed(listed))[:, None]
        mixed: Tensor = self.contract(F.relu(self.from_tokens(tokens) + self.from_list(embedded)))
        return mixed if self.value is None else mixed + self.value(embedded)


class FoldedHeads(nn.Module):
    """Features and the list to totals [B, nutrients] and heatmaps [B, nutrients, grid, grid]."""

    def __init__(self, heads: Heads, grid: int) -> None:
        super().__init__()
        assert isinstance(heads.integration, FeatureIntegration)
        heads.integration = FoldedIntegration(heads.integration)
        for name, part in list(heads.named_modules()):
            if isinstance(part, IngredientMixing) and part.kind != "key_per_ingredient":
                heads.set_submodule(name, FoldedMixing(part))
        self.heads, self.grid = heads, grid

    def forward(self, features: Tensor, listed: Tensor) -> tuple[Tensor, Tensor]:
        fused = self.heads.fuse(self.heads.integrate(features), listed)
        explained = list(map(regress_and_explain, self.heads.regressors, fused))
        totals = torch.cat([total for total, _ in explained], 1).relu() * self.heads.mean_totals
        if not self.heads.fusions:  # Tracing drops an unused input, and the ensemble sends it.
            totals = totals + 0 * listed
        maps = torch.stack([shares for _, shares in explained], 1) * totals[..., None]
        return totals, maps.reshape(-1, len(fused), self.grid, self.grid)


def regress_and_explain(regressor: nn.Module, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """A total [B, 1], and each token's share of it by Grad-CAM [B, N].

    An engine has no autograd. The gradient of an MLP is its weights, masked by its active units.
    """
    *hidden, last = (layer for layer in regressor.children() if isinstance(layer, nn.Linear))
    activations = [tokens.mean(1)]
    for layer in hidden:
        activations.append(F.relu(layer(activations[-1])))
    gradient: Tensor = last.weight
    for layer, active in zip(reversed(hidden), reversed(activations), strict=False):
        gradient = (gradient * (active > 0).to(active.dtype)) @ layer.weight
    heat = (tokens * gradient[:, None]).sum(-1)
    # What every token adds alike says nothing about where the food is.
    heat = F.relu(heat - heat.mean(1, keepdim=True)) + 1e-4
    return last(activations[-1]), heat / heat.sum(1, keepdim=True)


def load(checkpoint: Checkpoint) -> ServedRegressor:
    recipe = Recipe.model_validate(checkpoint.recipe)
    inputs = PlateInputs.model_validate(checkpoint.preprocessing)
    model = RDINet(recipe, inputs).eval()
    restore(model, checkpoint.part("model"))
    lists = [inputs.multi_hot([]), inputs.multi_hot(range(len(inputs.ingredient_ids))[:4])]
    return ServedRegressor(
        "rdinet" if inputs.depth else "rdinet_rgb",
        inputs,
        BackboneStep(model.backbone),
        checkpoint.part("ranges"),
        FoldedHeads(model.heads, recipe.heads.grid).eval(),
        head_inputs={"LISTED": torch.stack([torch.tensor(listed) for listed in lists])},
        head_outputs=("TOTALS", "MAPS"),
    )
