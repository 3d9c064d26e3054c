"""PlateNet's raw outputs, through the same steps that serve it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from platewise.analysis.order import Kitchen
from platewise.analysis.sight import Sight
from platewise.contract import PHOTO, Array, Tensors
from platewise.errors import InputError
from platewise.sheets import Row
from platewise.tokens import Tokenizer


@dataclass(frozen=True)
class Eyes:
    kitchen: Kitchen
    tokenizer: Tokenizer
    call: Callable[[str, Tensors], Tensors]
    """Runs one model of `analyze` on one row."""

    @classmethod
    def of(cls, folder: Path, call: Callable[[str, Tensors], Tensors]) -> Eyes:
        return cls(Kitchen.read(folder), Tokenizer(folder), call)

    def see(self, row: Row, column: str, photo: Path) -> Sight:
        """A photo that cannot be read is an error at the cell that named it."""
        try:
            sent = {PHOTO: np.array([photo.read_bytes()], dtype=object)}
            dense = self.call("analyze_preprocess", sent)
        except OSError as error:
            raise row.error(column, f"cannot read {photo}: {error.strerror}") from None
        except InputError as error:
            raise row.error(column, f"{photo}: {error}") from None
        features = self.call("analyze_backbone", {"PIXELS": dense["PIXELS"]})
        known = {name: dense[name] for name in ("LISTED", "TEXT")}
        return Sight.of(self.call("analyze_heads", features | known))

    def read(self, text: str) -> Array:
        return self.call("analyze_text", {"TOKEN_IDS": self.tokenizer(text)})["TEXT"]
