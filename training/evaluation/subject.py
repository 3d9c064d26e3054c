"""What is evaluated, and the data that suits it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platewise.errors import InputError
from platewise.query import Backend
from platewise.training.datasets import catalogue
from platewise.training.datasets.example import Example


@dataclass(frozen=True)
class Subject:
    backend: Backend
    ensemble: str
    trained_on: str = ""
    dishes: Sequence[str] | None = None
    """Those that a classifier was trained on, where its checkpoint is at hand."""

    def dataset_in(self, data: Path) -> str:
        suited = {"rdinet": ["nutrition5k-overhead"], "dynamic_fusion": ["food101", "upmc"]}
        others = suited.get(self.ensemble, catalogue.DATASETS)
        return catalogue.first_in(data, [self.trained_on, "folder", *others])

    def within_its_dishes(self, examples: list[Example]) -> list[Example]:
        """A classifier of Food-25 or of one stratum is tested on those dishes alone."""
        if self.dishes is None:
            return examples
        if not (known := [example for example in examples if example.dish in self.dishes]):
            raise InputError("No example is of a dish that this model was trained on.")
        return known
