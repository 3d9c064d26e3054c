"""The models that can be trained, and the weights that ship. Importing this does not load torch."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from platewise.contract import ENSEMBLES
from platewise.errors import InputError

if TYPE_CHECKING:
    from platewise.training.checkpoint import Checkpoint
    from platewise.training.graph import Servable
    from platewise.training.recipe import Recipe
    from platewise.training.task import Scores, Task

MODELS = {
    "platenet": "platewise.training.models.platenet",
    "rdinet": "platewise.training.models.rdinet",
    "vit_regressor": "platewise.training.models.vit_regressor",
    "dynamic_fusion": "platewise.training.models.dynamic_fusion",
    "tfidf_voting": "platewise.training.models.tfidf_voting",
}
WEIGHTS = Path(__file__).parent / "weights"


class Trainer(Protocol):
    """What a model's `training` module defines."""

    Recipe: type[Recipe]

    def prepare(self, recipe: Any, data: Path) -> Task | Scores:
        """The work for the training loop, or the scores of a baseline that needs no loop."""


def trainer(model: str) -> Trainer:
    return cast("Trainer", import_module(f"{_package(model)}.training"))


def servable(checkpoint: Checkpoint) -> Servable:
    """Rebuild a model through the `load` of its `serving` module."""
    serving = import_module(f"{_package(checkpoint.recipe['model'])}.serving")
    return cast("Servable", serving.load(checkpoint))


def shipped_ensembles() -> list[str]:
    return [name for name in ENSEMBLES if (WEIGHTS / f"{name}.safetensors").is_file()]


def shipped(name: str) -> Path:
    """The weights that come with Platewise, by the name of their ensemble."""
    path = WEIGHTS / f"{name}.safetensors"
    if path.is_file():
        return path
    if name in ENSEMBLES:
        raise InputError(
            f"{name} ships no weights. Train it (docs/training.md) and pass --checkpoint."
        )
    raise InputError(f"There is no model {name!r}. Choose from {', '.join(shipped_ensembles())}.")


def _package(model: str) -> str:
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[model]
