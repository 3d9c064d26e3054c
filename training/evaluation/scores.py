"""Everything that can be scored, given what the data set labels and what the model reports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from platewise.contract import NUTRIENTS, Array
from platewise.report import Report
from platewise.training.datasets.upmc import names_its_dish
from platewise.training.evaluation import metrics
from platewise.training.evaluation.asking import LOSSY_FORMS, Answer, Conditions

Scores = dict[str, Any]
MIN_GROUPS = 20


def score(answers: Sequence[Answer], conditions: Conditions) -> Scores:
    """A part that has nothing to go on is left out."""
    nutrients = [n for n in scored_nutrients(answers) if n != "mass_g" or not conditions.weight]
    named = [answer for answer in answers if answer.example.dish]
    if not any("dish" in answer.report for answer in named):
        named = []
    captioned = named if conditions.caption in ("own", "paired") else []
    parts = {
        "nutrition": {nutrient: _nutrient(answers, nutrient) for nutrient in nutrients},
        "mean": _errors(answers, nutrients) if len(nutrients) > 1 else {},
        "dish": _dishes(named),
        "dish_not_in_caption": _dishes([a for a in captioned if not names_its_dish(a.example)]),
        "is_food": _is_food([answer for answer in answers if "is_food" in answer.report]),
        "crop": _change([(answer.report, answer.cropped) for answer in answers if answer.cropped]),
        **{
            form: _change([(a.report, a.resaved[form]) for a in answers if a.resaved])
            for form in LOSSY_FORMS
        },
    }
    return {"examples": len(answers)} | {name: part for name, part in parts.items() if part}


def by_group(answers: Sequence[Answer], conditions: Conditions) -> dict[str, Scores]:
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.example.group].append(answer)
    return {group: score(members, conditions) for group, members in sorted(groups.items())}


def scored_nutrients(answers: Sequence[Answer]) -> list[str]:
    labelled = {name for answer in answers for name in answer.example.totals}
    reported = {name for answer in answers for name in answer.report.get("nutrition") or ()}
    return [name for name in NUTRIENTS if name in labelled & reported]


def predicted(report: Report, nutrient: str, bound: str = "value") -> float:
    """A photo that was taken for not food counts as an answer of zero, and is never dropped."""
    total: Any = (report.get("nutrition") or {}).get(nutrient, {})
    return float(total.get(bound, 0))


def columns(answers: Sequence[Answer], nutrients: Sequence[str]) -> tuple[Array, Array]:
    """Predicted and true [answers, nutrients]. An example without a label has NaN."""
    return (
        np.array([[predicted(a.report, name) for name in nutrients] for a in answers]),
        np.array([[a.example.totals.get(name, np.nan) for name in nutrients] for a in answers]),
    )


def _groups(answers: Sequence[Answer]) -> list[str]:
    """Too few groups, such as three restaurants, cannot be resampled. Their dishes are."""
    groups = [answer.example.group for answer in answers]
    return groups if len(set(groups)) >= MIN_GROUPS else [answer.example.id for answer in answers]


def _errors(answers: Sequence[Answer], nutrients: Sequence[str]) -> Scores:
    values, true = columns(answers, nutrients)
    return {
        "pmae": metrics.pmae(values, true),
        "pmae_interval": metrics.interval(metrics.pmae, _groups(answers), values, true),
        # The median of these very examples, which no other constant can beat.
        "median_guess_pmae": metrics.pmae(np.nanmedian(true, 0), true),
    }


def _nutrient(answers: Sequence[Answer], nutrient: str) -> Scores:
    answers = [answer for answer in answers if nutrient in answer.example.totals]
    values, true = (column[:, 0] for column in columns(answers, [nutrient]))
    scores = {
        "mae": metrics.mae(values, true),
        "mae_interval": metrics.interval(metrics.mae, _groups(answers), values, true),
        **_errors(answers, [nutrient]),
        "correlation": metrics.correlation(values, true),
    }
    low, high = (
        np.array([predicted(a.report, nutrient, b) for a in answers]) for b in ("low", "high")
    )
    if high.any():
        scores["cover"] = 100 * float(((low <= true) & (true <= high)).mean())
        scores["width"] = 100 * float((high - low).mean() / max(true.mean(), 1e-9))
    return scores


def _dishes(answers: Sequence[Answer]) -> Scores:
    if not answers:
        return {}
    true = [answer.example.dish or "" for answer in answers]
    ranked = [answer.report.get("dish") or [{"name": "", "probability": 0}] for answer in answers]
    names = [[dish["name"].casefold() for dish in dishes[:5]] for dishes in ranked]
    right = np.array([found[0] == dish for found, dish in zip(names, true, strict=True)], float)
    confidence = np.array([dishes[0]["probability"] for dishes in ranked])
    return {
        "examples": len(answers),
        "top1": 100 * float(right.mean()),
        "top1_interval": metrics.interval(np.mean, _groups(answers), 100 * right),
        "top5": 100
        * float(np.mean([dish in found for found, dish in zip(names, true, strict=True)])),
        "f1": metrics.macro_f1([found[0] for found in names], true),
        "calibration_error": metrics.calibration_error(confidence, right),
    }


def _is_food(answers: Sequence[Answer]) -> Scores:
    wrong = [answer.report["is_food"] != answer.example.is_food for answer in answers]
    return {"error": 100 * float(np.mean(wrong)), "wrong": sum(wrong)} if wrong else {}


def _change(pairs: Sequence[tuple[Report, Report]]) -> Scores:
    """How far the calories move from each first report to the second, in percent."""
    changes = [
        100 * abs(predicted(copy, "calories_kcal") / calories - 1)
        for original, copy in pairs
        if (calories := predicted(original, "calories_kcal"))
    ]
    if not changes:
        return {}
    return {
        "median_calorie_change": float(np.median(changes)),
        "largest_calorie_change": max(changes),
        "within_5_percent": 100 * float(np.mean(np.less_equal(changes, 5))),
    }
