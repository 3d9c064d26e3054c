"""The ViT regressor as the graphs of `vit_regressor`."""

from __future__ import annotations

from torch import Tensor, nn

from platewise.plate_inputs import PlateInputs
from platewise.training.backbone_graph import BackboneStep
from platewise.training.checkpoint import Checkpoint, restore
from platewise.training.folding import norm_before
from platewise.training.models.vit_regressor.model import Head, Recipe, Regressor
from platewise.training.plates import ServedRegressor


class FoldedHead(nn.Module):
    """The head, with its batch norm inside its first layer."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        first = head.layers[0]
        if isinstance(head.norm, nn.BatchNorm1d) and isinstance(first, nn.Linear):
            head.layers[0] = norm_before(head.norm, first)
            head.norm = nn.Identity()
        self.head = head

    def forward(self, features: Tensor) -> tuple[Tensor]:
        return (self.head(features).relu(),)


def load(checkpoint: Checkpoint) -> ServedRegressor:
    model = Regressor(Recipe.model_validate(checkpoint.recipe)).eval()
    restore(model, checkpoint.part("model"))
    return ServedRegressor(
        "vit_regressor",
        PlateInputs.model_validate(checkpoint.preprocessing),
        BackboneStep(model.backbone),
        checkpoint.part("ranges"),
        FoldedHead(model.heads).eval(),
        head_inputs={},
        head_outputs=("TOTALS",),
    )
