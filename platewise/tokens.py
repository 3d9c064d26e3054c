"""Text as SigLIP's text tower was trained to read it."""

from __future__ import annotations

from pathlib import Path
from typing import Final

import numpy as np
from sentencepiece import SentencePieceProcessor

from platewise.contract import Array

FILE_NAME: Final = "tokenizer.model"
LENGTH: Final = 64


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        self.pieces = SentencePieceProcessor(model_file=str(folder / FILE_NAME))

    def __call__(self, text: str) -> Array:
        """[LENGTH] ids. The tower reads its last position, so the padding is part of the input."""
        ids = [*self.pieces.encode(text.lower())[: LENGTH - 1], self.pieces.eos_id()]
        return np.array(ids + [self.pieces.pad_id()] * (LENGTH - len(ids)), np.int32)
