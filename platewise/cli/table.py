"""A report as a person reads it in a terminal."""

from __future__ import annotations

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from platewise import legend
from platewise.contract import INTERVAL_COVER, NUTRIENTS
from platewise.report import Ingredient, Report, Total


def plain(text: object, style: str = "") -> Text:
    """Text that is neither markup to Rich nor an escape sequence to the terminal."""
    return Text("".join(c if c.isprintable() else "\ufffd" for c in str(text)), style)


def render(title: str, report: Report) -> Group:
    parts: list[RenderableType] = [plain(title, "bold")] if title else []
    if report.get("is_food") is False:
        return Group(*parts, Text(legend.NOT_FOOD))
    if dishes := report.get("dish"):
        # Runners-up are named only when they are real candidates.
        likely = [dishes[0], *(dish for dish in dishes[1:3] if dish["probability"] >= 0.05)]
        names = (f"{dish['name']} ({dish['probability']:.0%})" for dish in likely)
        parts.append(plain(f"Looks like {' or '.join(names)}"))
    if nutrition := report.get("nutrition"):
        parts += ["", _totals(nutrition, report.get("volume_ml"))]
    if ingredients := report.get("ingredients"):
        parts += ["", _ingredients(ingredients)]
    if basis := report.get("basis"):
        parts += ["", Text(legend.BASES[basis], "dim")]
    return Group(*parts)


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _totals(nutrition: dict[str, Total], volume_ml: float | None) -> Table:
    has_ranges = any("low" in total for total in nutrition.values())
    table = _table("Total", "Estimate", *[f"{INTERVAL_COVER:.0%} range"] * has_ranges)
    for name, total in nutrition.items():
        cells = [legend.LABELS[name], f"{legend.amount(total['value'])} {legend.unit(name):<4}"]
        if "low" in total and total["low"] < total["high"]:
            cells.append(f"{legend.amount(total['low'])} to {legend.amount(total['high'])}")
        table.add_row(*cells, style="bold" if name == "calories_kcal" else "")
    if volume_ml is not None:
        table.add_row("Volume", f"{legend.amount(volume_ml)} ml  ")
    return table


def _ingredients(foods: list[Ingredient]) -> Table:
    names = [name for name in NUTRIENTS if any(name in food for food in foods)]
    table = _table("Ingredient", *(legend.LABELS[name] for name in names))
    for food in foods:
        values = ((food.get(name), legend.unit(name)) for name in names)
        cells = (f"{legend.amount(v)} {u}" if isinstance(v, int | float) else "" for v, u in values)
        table.add_row(plain(food["name"]), *cells)
    return table
