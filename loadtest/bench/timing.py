"""How the benchmark times a server, and how it states a figure."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median
from typing import TypeAlias

from platewise.query import Query
from platewise.report import Report

Ask: TypeAlias = Callable[[Query], Report]
Requests: TypeAlias = Iterator[tuple[str, Query]]

CORES = len(os.sched_getaffinity(0))
CLIENTS = min(4 * CORES, 64)


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float
    """The least that one measurement of throughput takes. One of latency takes a third of it."""
    folder_photos: int
    overload_seconds: int


FULL = Effort(rounds=3, seconds=3, folder_photos=5000, overload_seconds=60)
QUICK = Effort(rounds=1, seconds=1, folder_photos=200, overload_seconds=20)


def latencies_ms(ask: Callable[[Query], object], requests: Requests, effort: Effort) -> list[float]:
    """Of requests sent one at a time."""
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1000 * effort.seconds / 3:
        _, query = next(requests)
        start = time.perf_counter()
        ask(query)
        times.append(1000 * (time.perf_counter() - start))
    return times


def throughput(ask: Ask, requests: Requests, effort: Effort) -> float:
    """Answers a second, with `CLIENTS` requests always in flight.

    Each client's rate is taken between its own first and last answers, while all are still
    sending. Counting answers in a window would charge a slow server for filling and draining.
    """
    answered_at: list[list[float]] = [[] for _ in range(CLIENTS)]
    end, done = time.perf_counter() + effort.seconds, False

    def send(times: list[float]) -> None:
        nonlocal done
        try:
            while not done:
                ask(next(requests)[1])
                if not done:
                    times.append(time.perf_counter())
                    if times[-1] > end and min(map(len, answered_at)) >= 2:
                        return
        finally:
            done = True

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(send, answered_at))
    return sum((len(times) - 1) / (times[-1] - times[0]) for times in answered_at)


def spread(values: Sequence[float], unit: str = "", digits: int = 1) -> str:
    """The median, with the lowest and the highest."""
    middle = f"{median(values):.{digits}f}{unit}"
    return f"{middle} ({min(values):.{digits}f}–{max(values):.{digits}f})" if values[1:] else middle


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    """Taken within each round, so that a drift of the machine cancels."""
    return spread([a / b for a, b in zip(above, below, strict=True)], "×", 2)
