"""The Python steps of `dynamic_fusion`."""

from __future__ import annotations

import json

import numpy as np
from tokenizers import Tokenizer

from platewise import contract, photo
from platewise.contract import Tensors
from platewise.errors import InputError
from platewise.handlers.step import Context
from platewise.handlers.texts import text_of
from platewise.report import Report

# The rows of PROBABILITIES.
FROM_PHOTO, FROM_CAPTION, FROM_BOTH = range(3)
DISHES_REPORTED = 5


class Preprocess:
    def __init__(self, context: Context) -> None:
        self.size = json.loads((context.folder / "classifier.json").read_bytes())["size"]
        self.tokenizer = Tokenizer.from_file(str(context.folder / "tokenizer.json"))

    def __call__(self, inputs: Tensors, /) -> Tensors:
        caption = text_of(inputs, contract.CAPTION)
        if contract.PHOTO in inputs:
            pixels = photo.decode(inputs[contract.PHOTO].item(), (self.size, self.size))
            evidence = FROM_BOTH if caption else FROM_PHOTO
        elif caption:
            pixels, evidence = np.zeros((self.size, self.size, 3), np.uint8), FROM_CAPTION
        else:
            raise InputError("Send a photo, a caption, or both.")
        return {
            "PIXELS": pixels,
            "TOKENS": np.array(self.tokenizer.encode(caption).ids, np.int32),
            "EVIDENCE": np.array([evidence], np.int32),
        }


class Reporter:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.dishes = json.loads((context.folder / "classifier.json").read_bytes())["dishes"]

    def __call__(self, inputs: Tensors, /) -> Tensors:
        probabilities = inputs["PROBABILITIES"][inputs["EVIDENCE"].item()]
        report: Report = {
            "dish": [
                {"name": self.dishes[row], "probability": round(float(probabilities[row]), 4)}
                for row in np.argsort(-probabilities, kind="stable")[:DISHES_REPORTED]
            ],
            "model": {"name": self.context.ensemble, "version": self.context.version},
        }
        return {contract.REPORT: np.array([json.dumps(report).encode()], dtype=object)}
