"""The section on where a request's time goes, and on what that means for a large deployment."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean

from platewise.client import Client
from platewise.contract import DEFAULT_ENSEMBLE
from platewise.handlers.configs import read_config
from platewise.loadtest import steps
from platewise.loadtest.bench import photos
from platewise.loadtest.bench.timing import CORES, Effort, latencies_ms, throughput
from platewise.loadtest.peers import servers
from platewise.loadtest.tables import markdown
from platewise.loadtest.workload import never_repeating
from platewise.photo import Size, decode
from platewise.query import Query, ask

PLANNED_PER_S = (100, 1_000, 10_000)
UTILISATION = 0.7


@dataclass(frozen=True)
class Cost:
    """Of one photo, sent alone. Times are means."""

    megabytes: float
    request_ms: float
    decoder_ms: float
    step_ms: dict[str, float]
    per_s: float

    @property
    def plumbing_ms(self) -> float:
        return self.request_ms - sum(self.step_ms.values())


def costs(source: Path, effort: Effort) -> Iterator[str]:
    """Each step's share of a request, and the capacity plan that follows."""
    with servers.triton() as server, Client(server.http_url, retries=0) as client:
        height, width, _ = read_config(server.repository / "analyze_backbone").input[0].dims
        measured = {
            form.name: _measure(client, photos.queries_of(form, source), (width, height), effort)
            for form in (photos.SMALL, photos.LARGE)
        }
    yield "### Where a request's time goes, in mean ms"
    yield markdown([{"Photo": form, **_shares(cost)} for form, cost in measured.items()])
    yield f"### Derived from those, at {UTILISATION:.0%} utilisation"
    yield markdown(
        [
            {"Photo": form, **_plan(cost, rate)}
            for form, cost in measured.items()
            for rate in PLANNED_PER_S
        ]
    )


def _measure(client: Client, queries: dict[str, Query], size: Size, effort: Effort) -> Cost:
    send, requests = partial(ask, client), never_repeating(queries)
    throughput(send, requests, replace(effort, seconds=1))  # To warm up.
    per_s = throughput(send, requests, effort)
    before = steps.counters(client.statistics(), DEFAULT_ENSEMBLE)
    alone = latencies_ms(send, requests, replace(effort, seconds=3 * effort.seconds))
    times = steps.between(before, steps.counters(client.statistics(), DEFAULT_ENSEMBLE))
    return Cost(
        megabytes=mean(len(query.photo or b"") for query in queries.values()) / 1e6,
        request_ms=mean(alone),
        decoder_ms=mean(latencies_ms(lambda q: decode(q.photo or b"", size), requests, effort)),
        step_ms={s: times[s].compute_ms for s in ("preprocess", "backbone", "heads", "report")},
        per_s=per_s,
    )


def _shares(cost: Cost) -> dict[str, str]:
    outside = 1 - (cost.step_ms["backbone"] + cost.decoder_ms) / cost.request_ms
    return {
        "Request": f"{cost.request_ms:.1f}",
        **{step.capitalize(): f"{ms:.1f}" for step, ms in cost.step_ms.items()},
        "Admission, Triton, client": f"{cost.plumbing_ms:.1f}",
        "Decoder, within preprocess": f"{cost.decoder_ms:.1f}",
        "Outside backbone and decoder": f"{outside:.1%}",
    }


def _plan(cost: Cost, rate: int) -> dict[str, str]:
    """docs/capacity.md explains each column."""
    instances = servers.capacity("gpu")
    preprocess_s, report_s = (cost.step_ms[step] / 1000 for step in ("preprocess", "report"))
    ceiling = min(instances.first_instances / preprocess_s, instances.other_instances / report_s)
    provisioned = rate / UTILISATION
    host_s = preprocess_s + report_s + cost.plumbing_ms / 1000
    return {
        "Photos a second": f"{rate:,}",
        "Gbit/s in": f"{rate * cost.megabytes * 8 / 1000:.2f}",
        "Cores, with no GPU": f"{math.ceil(provisioned * CORES / cost.per_s):,}",
        "Cores, beside GPUs": f"{math.ceil(provisioned * host_s):,}",
        "GPU replicas, at least": f"{math.ceil(provisioned / ceiling):,}",
    }
