"""The section on a server that is sent five times what it can answer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from platewise.client import Client
from platewise.loadtest.bench import photos
from platewise.loadtest.bench.timing import Effort, throughput
from platewise.loadtest.gate import Objectives
from platewise.loadtest.peers import servers
from platewise.loadtest.result import Result
from platewise.loadtest.run import LoadTest
from platewise.loadtest.tables import markdown, stage_rows
from platewise.loadtest.workload import Workload, never_repeating
from platewise.query import ask


def overload(source: Path, effort: Effort) -> Iterator[str]:
    """A spike from half the capacity to five times it, and back."""
    workload = Workload(photos.folder_of(photos.SMALL, source))
    with servers.triton() as server:
        with Client(server.http_url, retries=0) as client:
            requests = never_repeating(workload.queries())
            capacity = median(throughput(partial(ask, client), requests, effort) for _ in range(3))
        result = LoadTest(
            server.http_url,
            workload,
            shape="spike",
            rate=capacity / 2,
            seconds=effort.overload_seconds,
            server_pid=server.pid,
        ).run()
    [spike] = (stage for stage in result.stages if stage.name == "spike")
    undecoded = spike.refused and 1 - _decoded_in_vain(result) / sum(
        s.refused for s in result.stages
    )
    yield f"### Overload, with {photos.SMALL.name}s"
    yield markdown(stage_rows(result))
    yield (
        f"The capacity was {capacity:.1f} a second. Sent {spike.offered_per_s / capacity:.1f}× "
        f"that, the server kept {spike.answered_per_s / capacity:.0%} of it, on cores shared with "
        f"Locust. Of the requests that it refused, {undecoded:.0%} were never decoded."
    )
    for miss in Objectives().misses(result):
        yield f"**Missed:** {miss}."


def _decoded_in_vain(result: Result) -> int:
    decoded, reported = (
        sum(stage.steps[step].requests for stage in result.stages if step in stage.steps)
        for step in ("preprocess", "report")
    )
    return decoded - reported
