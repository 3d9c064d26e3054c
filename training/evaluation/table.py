"""Scores for a terminal."""

from __future__ import annotations

from rich import box
from rich.console import Console
from rich.table import Table

from platewise.training.evaluation.asking import LOSSY_FORMS
from platewise.training.evaluation.scores import Scores

NUTRITION = {
    "mae": "MAE",
    "pmae": "PMAE %",
    "median_guess_pmae": "Median guess",
    "correlation": "r",
    "cover": "Cover %",
    "width": "Width %",
}
DISHES = {
    "examples": "Examples",
    "top1": "Top-1 %",
    "top5": "Top-5 %",
    "f1": "F1 %",
    "calibration_error": "Calibration error %",
}


def show(title: str, scores: Scores) -> None:
    console = Console(markup=False, highlight=False, width=max(Console().width, 100))
    console.print(f"{title}: {scores['examples']:,} examples. Brackets hold 95% intervals.")
    nutrition = scores.get("nutrition", {}) | {"mean": scores.get("mean")}
    dishes = {"dish": scores.get("dish"), "dish not in caption": scores.get("dish_not_in_caption")}
    for rows, headings in ((nutrition, NUTRITION), (dishes, DISHES)):
        if rows := {name: row for name, row in rows.items() if row}:
            console.print(_table(rows, headings))
    if is_food := scores.get("is_food"):
        console.print(f"Wrong about whether it is food: {is_food['error']:.1f}%")
    for key, done in {"crop": "cropped", **{f: f"saved as {f}" for f in LOSSY_FORMS}}.items():
        if change := scores.get(key):
            console.print(
                f"Median change in calories when {done}: {change['median_calorie_change']:.1f}% "
                f"({change['within_5_percent']:.0f}% within 5%, "
                f"largest {change['largest_calorie_change']:.0f}%)"
            )
    for group, its_scores in scores.get("groups", {}).items():
        show(group, its_scores)


def _table(rows: dict[str, Scores], headings: dict[str, str]) -> Table:
    keys = [key for key in headings if any(key in row for row in rows.values())]
    table = Table("", box=box.SIMPLE_HEAD)
    for key in keys:
        table.add_column(headings[key], justify="right")
    for name, row in rows.items():
        table.add_row(name, *(_cell(row, key) for key in keys))
    return table


def _cell(row: Scores, key: str) -> str:
    if (value := row.get(key)) is None:
        return ""
    text = format(value, {"examples": ",", "correlation": ".2f"}.get(key, ".1f"))
    bounds = row.get(f"{key}_interval")
    return f"{text} [{bounds[0]:.1f}, {bounds[1]:.1f}]" if bounds else text
