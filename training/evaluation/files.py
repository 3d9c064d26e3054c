"""What `platewise evaluate --out` writes."""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from platewise.contract import NUTRIENTS
from platewise.sheets import as_text
from platewise.training.evaluation.asking import Answer
from platewise.training.evaluation.scores import Scores, columns, scored_nutrients


def write(out: Path, answers: Sequence[Answer], scores: Scores) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "scores.json").write_text(json.dumps(scores, indent=2) + "\n")
    reports = (json.dumps({"id": answer.example.id, **answer.report}) for answer in answers)
    (out / "reports.jsonl").write_text("".join(f"{line}\n" for line in reports))
    if nutrients := scored_nutrients(answers):
        _plot(answers, nutrients).savefig(out / "predicted_against_true.png", dpi=120)
    if nutrients == list(NUTRIENTS):
        _write_for_official_scorer(out / "predictions.csv", answers)


def _write_for_official_scorer(path: Path, answers: Sequence[Answer]) -> None:
    """Nutrition5k's scorer reads one row a dish and no header, so a dish's frames are averaged."""
    dishes = defaultdict(list)
    for answer, values in zip(answers, columns(answers, NUTRIENTS)[0], strict=True):
        dishes[answer.example.id].append(values)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [as_text(dish), *np.mean(rows, 0).round(3)] for dish, rows in dishes.items()
        )


def _plot(answers: Sequence[Answer], nutrients: Sequence[str]) -> Figure:
    values, true = columns(answers, nutrients)
    figure = Figure(figsize=(3.2 * len(nutrients), 3.4), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, len(nutrients), squeeze=False)[0]):
        top = 1.05 * max(np.nanmax(true[:, column]), values[:, column].max(), 1)
        axes.axline((0, 0), slope=1, color="0.6", linewidth=1)
        axes.scatter(true[:, column], values[:, column], s=10, alpha=0.6)
        axes.set(xlim=(0, top), ylim=(0, top), aspect="equal")
        axes.set(title=nutrients[column], xlabel="true", ylabel="predicted")
    return figure
