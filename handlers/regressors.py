"""The Python steps of `rdinet`, `rdinet_rgb` and `vit_regressor`."""

from __future__ import annotations

import json

import numpy as np

from platewise import contract
from platewise.contract import Array, Tensors
from platewise.errors import InputError
from platewise.handlers.step import Context
from platewise.handlers.texts import text_of
from platewise.ingredients import Matcher
from platewise.plate_inputs import FILE_NAME, PlateInputs
from platewise.report import Report


def _inputs(context: Context) -> PlateInputs:
    return PlateInputs.model_validate_json((context.folder / FILE_NAME).read_bytes())


class Preprocess:
    def __init__(self, context: Context) -> None:
        self.model = _inputs(context)

    def __call__(self, inputs: Tensors, /) -> Tensors:
        depth = inputs[contract.DEPTH].item() if contract.DEPTH in inputs else None
        pictures = self.model.pictures(inputs[contract.PHOTO].item(), depth)
        return {"PIXELS": np.concatenate(pictures)}


class PreprocessWithList(Preprocess):
    """RDINet reads which ingredients are present. Their grams, if given, are not used."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.matcher = Matcher(self.model.ingredient_ids, self.model.ingredient_names)

    def __call__(self, inputs: Tensors, /) -> Tensors:
        text = text_of(inputs, contract.INGREDIENTS)
        if text and not self.model.ingredient_ids:
            raise InputError("This model was trained without ingredients. Leave them out.")
        rows = [listed.row for listed in self.matcher.parse(text)] if text else []
        if self.model.needs_ingredients and not rows:
            raise InputError("This model needs the ingredients, such as 'white rice, egg'.")
        return {"LISTED": self.model.multi_hot(rows), **super().__call__(inputs)}


class Reporter:
    def __init__(self, context: Context) -> None:
        self.context, self.nutrients = context, _inputs(context).nutrients

    def __call__(self, inputs: Tensors, /) -> Tensors:
        totals = zip(self.nutrients, inputs["TOTALS"].tolist(), strict=True)
        report: Report = {
            "nutrition": {name: {"value": round(value, 2)} for name, value in totals},
            "model": {"name": self.context.ensemble, "version": self.context.version},
        }
        outputs = {
            contract.NUTRITION: self._of_all_nutrients(inputs["TOTALS"]),
            contract.REPORT: np.array([json.dumps(report).encode()], dtype=object),
        }
        if "MAPS" in inputs:
            outputs[contract.HEATMAP] = self._of_all_nutrients(inputs["MAPS"])
        return outputs

    def _of_all_nutrients(self, values: Array) -> Array:
        """NaN for a nutrient that the model's training data lacked."""
        full = np.full((len(contract.NUTRIENTS), *values.shape[1:]), np.nan, np.float32)
        full[[contract.NUTRIENTS.index(name) for name in self.nutrients]] = values
        return full
