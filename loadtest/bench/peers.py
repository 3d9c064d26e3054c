"""The sections that set Platewise against other servers."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import TypeAlias

from platewise.contract import DEFAULT_ENSEMBLE
from platewise.loadtest.bench import photos
from platewise.loadtest.bench.timing import CORES, Effort, latencies_ms, ratio, spread, throughput
from platewise.loadtest.memory import memory_mb
from platewise.loadtest.peers import servers
from platewise.loadtest.peers.servers import Layout, Served
from platewise.loadtest.tables import markdown
from platewise.loadtest.workload import never_repeating
from platewise.query import Query
from platewise.report import Report

log = logging.getLogger(__name__)

Entrants: TypeAlias = Mapping[str, Mapping[str, AbstractContextManager[Served]]]
"""Servers not yet started, by name and then by layout."""

OURS, FAST = "Platewise", "Platewise, `fast` checkpoint"
FP32, INT8 = "Stock Triton, ONNX Runtime FP32", "Stock Triton, OpenVINO INT8"
EAGER = "TorchServe, eager PyTorch"
# All the cores on one pass, or as many passes at once as is sensible.
LAYOUTS = {Layout(1, CORES), Layout(min(CORES, 4), CORES // min(CORES, 4))}


@dataclass(frozen=True)
class Score:
    """A server's figures in each round, each from whichever of its layouts did better on it."""

    per_s: list[float]
    p50_ms: list[float]
    layouts: str
    memory_mb: float
    reports: list[Report]


def headline(source: Path, effort: Effort) -> Iterator[str]:
    """PlateNet against the three peers."""
    name = DEFAULT_ENSEMBLE
    entrants: Entrants = {
        OURS: {"": servers.platewise(name, name)},
        FAST: {"": servers.platewise(f"{name}_fast", name)},
        FP32: {str(each): servers.stock_triton(name, "onnxruntime", each) for each in LAYOUTS},
        EAGER: {str(each): servers.eager_torchserve(each) for each in LAYOUTS},
        INT8: {str(each): servers.stock_triton(name, "openvino", each) for each in LAYOUTS},
    }
    sets = {form.name: photos.queries_of(form, source) for form in (photos.SMALL, photos.LARGE)}
    for form, scores in race(entrants, sets, effort).items():
        megabytes = mean(len(query.photo or b"") for query in sets[form].values()) / 1e6
        yield f"### {form}s, of {megabytes:.2f} MB on average"
        yield markdown(
            [
                {
                    "Server": server,
                    "Photos a second": spread(score.per_s),
                    "p50 alone, ms": spread(score.p50_ms, digits=0),
                    "Best layout": score.layouts,
                    "Memory, MB": f"{score.memory_mb:.0f}",
                    "Calories differ by": _disagreement(score, scores[FP32]),
                }
                for server, score in scores.items()
            ]
        )
        comparisons = [(f"Platewise over {peer}", OURS, peer) for peer in (FP32, EAGER, INT8)]
        comparisons += [
            ("Precision and runtime alone: stock INT8 over stock FP32", INT8, FP32),
            ("Precision, runtime and server alone: stock INT8 over TorchServe", INT8, EAGER),
            ("`fast` over the default", FAST, OURS),
        ]
        yield markdown(
            [{"Ratio": title, **_ratios(scores[a], scores[b])} for title, a, b in comparisons]
        )


def papers(source: Path, effort: Effort) -> Iterator[str]:
    """Each paper's ensemble against its own stock Triton."""
    sets = {photos.SMALL.name: photos.queries_of(photos.SMALL, source)}
    rows = []
    for name in servers.shipped_ensembles():
        if name == DEFAULT_ENSEMBLE:
            continue
        entrants: Entrants = {
            OURS: {"": servers.platewise(name, name)},
            FP32: {str(each): servers.stock_triton(name, "onnxruntime", each) for each in LAYOUTS},
        }
        [scores] = race(entrants, sets, effort).values()
        rows.append(
            {
                "Ensemble": f"`{name}`",
                "Photos a second": spread(scores[OURS].per_s),
                "Stock FP32": spread(scores[FP32].per_s),
                "Its best layout": scores[FP32].layouts,
                **_ratios(scores[OURS], scores[FP32]),
            }
        )
    yield f"### The papers' ensembles, on {photos.SMALL.name}s"
    yield markdown(rows)


def race(
    entrants: Entrants, sets: Mapping[str, dict[str, Query]], effort: Effort
) -> dict[str, dict[str, Score]]:
    """Start every server, then time one at a time, round after round. By photo set and server."""
    per_s: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    p50_ms: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    scores: dict[str, dict[str, Score]] = {form: {} for form in sets}
    with ExitStack() as stack:
        running = {}
        for name, layouts in entrants.items():
            for layout, server in layouts.items():
                log.info("Starting %s %s", name, layout)
                running[name, layout] = served = stack.enter_context(server)
                # Runtimes prepare each batch size when they first meet it.
                warm_up = never_repeating(next(iter(sets.values())))
                throughput(served.ask, warm_up, Effort(1, effort.seconds / 2, 0, 0))
        for number in range(effort.rounds):
            for form, queries in sets.items():
                requests = never_repeating(queries)
                for (name, layout), served in [*running.items()][:: -1 if number % 2 else 1]:
                    rate = throughput(served.ask, requests, effort)
                    alone = median(latencies_ms(served.ask, requests, effort))
                    log.info("%s, %s %s: %.1f a second, %.0f ms", form, name, layout, rate, alone)
                    per_s[form, name][layout].append(rate)
                    p50_ms[form, name][layout].append(alone)
        for (form, name), rates in per_s.items():
            fullest = max((median(each), layout) for layout, each in rates.items())[1]
            quickest = min((median(each), layout) for layout, each in p50_ms[form, name].items())[1]
            served = running[name, fullest]
            scores[form][name] = Score(
                rates[fullest],
                p50_ms[form, name][quickest],
                fullest and f"{fullest}, alone {quickest}",
                memory_mb(served.pid),
                [served.ask(query) for query in [*sets[form].values()][:8]],
            )
    return scores


def _ratios(score: Score, other: Score) -> dict[str, str]:
    return {
        "Throughput": ratio(score.per_s, other.per_s),
        "p50 alone, lower by": ratio(other.p50_ms, score.p50_ms),
    }


def _disagreement(score: Score, reference: Score) -> str:
    """The median difference from the reference's calories: a check that both do the same job."""
    differences = [
        abs(own["calories_kcal"]["value"] / max(theirs["calories_kcal"]["value"], 1) - 1)
        for report, other in zip(score.reports, reference.reports, strict=True)
        if (own := report.get("nutrition")) and (theirs := other.get("nutrition"))
    ]
    return f"{median(differences):.1%}" if differences else "no food seen"
