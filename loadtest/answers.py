"""Whether an answer given under load is right."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from platewise.contract import NUTRIENTS, NUTRITION, Tensors
from platewise.query import report_of
from platewise.report import Report

# Arithmetic differs a little with the size of a batch. Two meals differ by far more.
RELATIVE_TOLERANCE = 0.05
ROUNDING = 0.5
PROBABILITY_TOLERANCE = 0.05


class WrongAnswerError(Exception):
    pass


@dataclass
class Answers:
    """Holds each answer to the contract, and to the first one for that photo and model version."""

    model: str
    first: dict[str, Report] = field(default_factory=dict)

    def check(self, photo: str, outputs: Tensors) -> None:
        try:
            report = report_of(outputs)
            fault = self._breach(report, outputs) or _difference(
                report, self.first.setdefault(f"{report['model']['version']}/{photo}", report)
            )
        except (AttributeError, LookupError, TypeError, ValueError):
            fault = "the report is malformed"
        if fault:
            raise WrongAnswerError(f"Wrong answer for {photo}: {fault}")

    def _breach(self, report: Report, outputs: Tensors) -> str | None:
        if report["model"]["name"] != self.model:
            return "another model made it"
        totals = report.get("nutrition") or {}
        if not (totals or report.get("dish") or report.get("is_food") is False):
            return "it has neither nutrition nor a dish"
        for name, total in totals.items():
            value = total["value"]
            if not (math.isfinite(value) and value >= 0):
                return f"{name} is not an amount"
            if not total.get("low", value) <= value <= total.get("high", value):
                return f"{name} lies outside its own range"
            if name in NUTRIENTS and not _close(
                value, outputs[NUTRITION][0, NUTRIENTS.index(name)]
            ):
                return f"{name} differs between the report and {NUTRITION}"
        return None


def _difference(report: Report, first: Report) -> str | None:
    totals, expected = report.get("nutrition") or {}, first.get("nutrition") or {}
    if totals.keys() != expected.keys():
        return "it has other totals than the first answer"
    for name, total in expected.items():
        if not _close(totals[name]["value"], total["value"]):
            return f"{name} differs from the first answer"
    probabilities = {dish["name"]: dish["probability"] for dish in report.get("dish", [])}
    for dish in first.get("dish", [])[:1]:
        if abs(probabilities.get(dish["name"], 0) - dish["probability"]) > PROBABILITY_TOLERANCE:
            return "the dish differs from the first answer"
    return None


def _close(value: float, expected: float) -> bool:
    return math.isclose(value, expected, rel_tol=RELATIVE_TOLERANCE, abs_tol=ROUNDING)
