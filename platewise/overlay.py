"""Draw an answer over its photo: the ingredients on one panel, the calories on another."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from platewise import contract, legend
from platewise.contract import Array, Tensors
from platewise.photo import preview
from platewise.query import report_of
from platewise.report import Report

_PANEL_SIDE = 720
_MARGIN, _LINE = 16, 28


def draw(photo: bytes, outputs: Tensors) -> Image.Image:
    """The picture for a batch of one. A model without maps gets the plain photo and the legend."""
    picture, report = preview(photo, _PANEL_SIDE), report_of(outputs)
    panels = []
    if report.get("nutrition"):
        if contract.FOOD_MAP in outputs:
            panels.append(_ingredients(picture, outputs[contract.FOOD_MAP][0]))
        if contract.HEATMAP in outputs:
            panels.append(_heat(picture, outputs[contract.HEATMAP][0, 0]))
    panels = panels or [picture]

    lines = _legend(report)
    width = max(len(panels) * picture.width, 560)
    sheet = Image.new("RGB", (width, picture.height + 2 * _MARGIN + len(lines) * _LINE), "white")
    for place, panel in enumerate(panels):
        sheet.paste(panel, (place * picture.width, 0))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(18)
    for place, (colour, text) in enumerate(lines):
        x, y = _MARGIN, picture.height + _MARGIN + place * _LINE
        if colour:
            pen.rounded_rectangle((x, y + 3, x + 16, y + 19), 4, colour)
            x += _LINE
        pen.text((x, y), text, "black", font)
    return sheet


def _colour(index: int) -> str:
    return legend.COLOURS[index % len(legend.COLOURS)]


def _enlarged(grid: Array, picture: Image.Image) -> Array:
    small = Image.fromarray(grid.astype(np.float32))
    return np.asarray(small.resize(picture.size, Image.Resampling.BICUBIC))


def _ingredients(picture: Image.Image, food_map: Array) -> Image.Image:
    # Enlarging each food's mask, and then taking the strongest, rounds off the grid's corners.
    foods = np.unique(food_map)
    owner = foods[np.argmax([_enlarged(food_map == food, picture) for food in foods], axis=0)]
    edge = (owner != np.roll(owner, 2, axis=0)) | (owner != np.roll(owner, 2, axis=1))
    edge |= (owner != np.roll(owner, -2, axis=0)) | (owner != np.roll(owner, -2, axis=1))
    opacity = np.where(edge, 255, 100).astype(np.uint8)
    panel = picture.copy()
    for food in foods[foods >= 0]:
        panel.paste(_colour(food), mask=Image.fromarray(opacity * (owner == food)))
    return panel


def _heat(picture: Image.Image, heatmap: Array) -> Image.Image:
    heatmap = np.nan_to_num(heatmap)
    level = _enlarged(heatmap / max(heatmap.max(), 1e-9), picture)
    stops = np.array([ImageColor.getrgb(colour) for colour in legend.HEAT])
    at = np.linspace(0, 1, len(stops))
    colours = np.stack([np.interp(level, at, channel) for channel in stops.T], axis=-1)
    return Image.blend(picture, Image.fromarray(colours.astype(np.uint8)), 0.6)


def _legend(report: Report) -> list[tuple[str | None, str]]:
    if report.get("is_food") is False:
        return [(None, legend.NOT_FOOD)]
    title = [dish["name"] for dish in report.get("dish", [])[:1]]
    if calories := (report.get("nutrition") or {}).get("calories_kcal"):
        title.append(f"{legend.amount(calories['value'])} kcal")
        if "low" in calories:
            title[-1] += f" ({legend.amount(calories['low'])} to {legend.amount(calories['high'])})"
    lines: list[tuple[str | None, str]] = [(None, ", ".join(title))]
    for index, food in enumerate(report.get("ingredients", [])):
        grams = f"{legend.amount(food['mass_g'])} g, " if "mass_g" in food else ""
        kcal = legend.amount(food["calories_kcal"])
        lines.append((_colour(index), f"{food['name']}: {grams}{kcal} kcal"))
    return lines
