"""What a Python step of an ensemble is, whichever server runs it.

A step's config names its class in the parameter `step`, as `module:Class`. The class is built once
from a `Context`, and then called for one photo at a time.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from platewise.contract import Tensors

TICKET = "TICKET"
"""A tensor that export adds for admission control. No step sees it, and none may use the name."""


@dataclass(frozen=True)
class Context:
    ensemble: str
    version: str
    folder: Path
    """The step's version folder, which holds the model's assets and `profiles/*.json`."""
    call: Callable[[str, Tensors], Tensors]
    """Run another model of the repository, at this version, on one row."""


class Step(Protocol):
    def __init__(self, context: Context) -> None: ...

    def __call__(self, inputs: Tensors, /) -> Tensors:
        """Map one row to one row, neither with a batch dimension, or raise `InputError`.

        A BYTES tensor is an object array of `bytes`. An optional input that was not sent is absent.
        """
