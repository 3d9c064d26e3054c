"""A converted checkpoint: all that a repository needs from it, readable without torch.

```
bundle.json
assets/...          what the Python steps read
graphs/NAME/...     the files of that step's version folder
```
"""

from __future__ import annotations

from pathlib import Path
from typing import Literal, Self
from uuid import uuid4

from pydantic import BaseModel, Field

Device = Literal["cpu", "gpu"]
Precision = Literal["int8", "bf16", "fp16", "fp32"]

ONNX_FILE = "model.onnx"
SAMPLES_FILE = "samples.npz"
COMPARABLE_FILE = "comparable.onnx"


class Port(BaseModel):
    """A graph's input or output. `dims` leaves out the batch."""

    name: str
    dtype: str
    dims: tuple[int, ...]


class Conversion(BaseModel):
    precision: Precision
    settings: dict[str, str] = {}
    """The runtime's settings that this precision needs."""
    error: float | None = None
    """Its distance from PyTorch (`parity.error`), where it could be run."""
    ms_per_item: float | None = None


class Converted(BaseModel):
    inputs: list[Port]
    outputs: list[Port]
    heavy: bool
    conversion: Conversion


class Bundle(BaseModel):
    ensemble: str
    device: Device
    sources: list[str] = []
    """The model's code, by paths in the package. The bundle is stale once that changes."""
    graphs: dict[str, Converted]
    identity: str = Field(default_factory=lambda: uuid4().hex)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "bundle.json").read_bytes())

    def write(self, folder: Path) -> None:
        (folder / "bundle.json").write_text(self.model_dump_json(indent=2) + "\n")
