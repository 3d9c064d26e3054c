"""The Python steps of `analyze`."""

from __future__ import annotations

import json
from dataclasses import astuple
from functools import cached_property

import numpy as np

from platewise import contract, depth, photo
from platewise.analysis.answer import answer
from platewise.analysis.order import Kitchen, Order
from platewise.analysis.sight import Sight
from platewise.contract import Array, Tensors
from platewise.errors import InputError
from platewise.handlers.step import Context
from platewise.handlers.texts import text_of
from platewise.ingredients import Listed, Matcher
from platewise.tokens import Tokenizer


def _bytes(data: bytes) -> Array:
    return np.array([data], dtype=object)


class Preprocess:
    """Makes the optional inputs dense, so that every request batches with every other."""

    def __init__(self, context: Context) -> None:
        self.context, self.kitchen = context, Kitchen.read(context.folder)

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.kitchen.table.ids, self.kitchen.table.names)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.context.folder)

    def __call__(self, inputs: Tensors, /) -> Tensors:
        settings, order = self.kitchen.settings, self._order(inputs)
        caption = text_of(inputs, contract.CAPTION)
        pixels = photo.decode(inputs[contract.PHOTO].item(), (settings.pixels, settings.pixels))

        listed = np.full(contract.MAX_INGREDIENTS, -1, np.int32)
        if order.camera not in self.kitchen.menus:
            listed[: len(order.listed)] = [item.row for item in order.listed]
        text = np.zeros(settings.width, np.float32)
        if caption:
            text = self.context.call("analyze_text", {"TOKEN_IDS": self.tokenizer(caption)})["TEXT"]
        return {
            "PIXELS": pixels,
            "LISTED": listed,
            "TEXT": text,
            "ORDER": _bytes(json.dumps(astuple(order)).encode()),
            "DEPTH_PNG": inputs.get(contract.DEPTH, _bytes(b"")),
        }

    def _order(self, inputs: Tensors) -> Order:
        camera = text_of(inputs, contract.CAMERA)
        profile = self.kitchen.profile(camera)
        if contract.DEPTH in inputs:
            if profile is None or profile.depth is None:
                raise InputError(
                    "A depth map needs a camera whose profile gives its units and focal length."
                )
            if not inputs[contract.DEPTH].item():
                raise InputError("The depth map is empty.")
        listed: list[Listed] = []
        if text := text_of(inputs, contract.INGREDIENTS):
            menu = self.kitchen.menus.get(camera)
            listed = (menu.matcher if menu else self.matcher).parse(text)
        weight_g = inputs[contract.WEIGHT_G].item() if contract.WEIGHT_G in inputs else None
        return Order(camera, weight_g, tuple(listed))


class Reporter:
    def __init__(self, context: Context) -> None:
        self.context, self.kitchen = context, Kitchen.read(context.folder)

    def __call__(self, inputs: Tensors, /) -> Tensors:
        camera, weight_g, listed = json.loads(inputs["ORDER"].item())
        order = Order(camera, weight_g, tuple(Listed(*item) for item in listed))
        profile, sight, metres = self.kitchen.profile(camera), Sight.of(inputs), None
        if (png := inputs["DEPTH_PNG"].item()) and profile and profile.depth:
            metres = depth.decode(png, profile.depth.units_per_m)
        result = answer(self.kitchen, sight, order, metres, self.context.version)
        return {
            contract.NUTRITION: result.nutrition,
            contract.HEATMAP: result.heatmap,
            contract.FOOD_MAP: result.food_map,
            contract.REPORT: _bytes(json.dumps(result.report, allow_nan=False).encode()),
        }
