"""A load test's result as one self-contained page."""

from __future__ import annotations

import base64
import io
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure

from platewise.loadtest.result import Result
from platewise.loadtest.tables import stage_rows, step_rows

TEMPLATE = Path(__file__).with_name("page.html")


def render(result: Result, baseline: Result | None = None) -> str:
    template = jinja2.Environment(autoescape=True).from_string(TEMPLATE.read_text("utf-8"))
    steps = step_rows(result)
    return template.render(
        result=result,
        stages=stage_rows(result),
        steps=steps,
        curve=_data_url(_curve(result, baseline)),
        step_chart=_data_url(_step_chart(result)) if steps else None,
    )


def _curve(result: Result, baseline: Result | None) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    for run, style, suffix in ((result, "o-", ""), (baseline, ".:", ", baseline")):
        stages = [stage for stage in run.stages if stage.latency_ms] if run else []
        rates = [stage.answered_per_s for stage in stages]
        for name, colour in (("p50", "C0"), ("p95", "C1")) if run else ():
            latencies = [getattr(stage.latency_ms, name) for stage in stages]
            axes.plot(rates, latencies, style, color=colour, label=name + suffix)
    for stage in result.stages:
        if stage.latency_ms and result.settings.shape != "soak":
            point = stage.answered_per_s, stage.latency_ms.p95
            axes.annotate(stage.name, point, (-6, 4), textcoords="offset points", ha="right")
    axes.update_datalim([(0, 0)])
    axes.set(xlabel="Answers a second", ylabel="Latency (ms)", xlim=(0, None), ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _step_chart(result: Result) -> Figure:
    figure = Figure(figsize=(9, 1.5 + 0.4 * len(result.stages)), layout="constrained")
    axes = figure.subplots()
    left = np.zeros(len(result.stages))
    names = dict.fromkeys(name for stage in result.stages for name in stage.steps)
    for index, name in enumerate(names):
        for part, alpha in (("queue", 0.35), ("compute", 1)):
            widths = [getattr(stage.steps.get(name), f"{part}_ms", 0) for stage in result.stages]
            axes.barh(
                [stage.name for stage in result.stages],
                widths,
                left=left,
                color=f"C{index}",
                alpha=alpha,
                label=f"{name} {part}",
            )
            left += widths
    axes.invert_yaxis()
    axes.set(xlabel="Mean time of a request (ms)", xlim=(0, left.max() * 1.02))
    figure.legend(loc="outside upper center", ncols=len(names), frameon=False)
    return figure


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
