"""Where an ensemble's time goes, from Triton's own statistics."""

from __future__ import annotations

from collections import Counter
from typing import Any, TypeAlias

from pydantic import BaseModel

Counters: TypeAlias = dict[str, dict[str, int]]
# Triton lists models by name. A reader wants them in the order that a request meets them.
_ORDER = {name: i for i, name in enumerate(("admit", "preprocess", "text", "backbone", "heads"))}
_COMPUTE = ("compute_input", "compute_infer", "compute_output")


class StepTime(BaseModel):
    """Means over the requests that a step answered. Each waits for the whole of its batch."""

    requests: int
    queue_ms: float
    compute_ms: float
    batch_size: float
    cache_hits: int


def counters(statistics: dict[str, Any], ensemble: str) -> Counters:
    """The running totals of an ensemble's steps, added up over their versions."""
    totals: dict[str, Counter[str]] = {}
    for model in statistics.get("model_stats", []):
        owner, _, step = model["name"].rpartition("_")
        if owner != ensemble or model["name"] == "rdinet_rgb":  # An ensemble, named like a step.
            continue
        # Over gRPC, numbers come as text and zeros are left out.
        found = Counter(
            {
                f"{name}.{unit}": int(number)
                for name, timing in model["inference_stats"].items()
                for unit, number in timing.items()
            }
        )
        totals.setdefault(step, Counter()).update(
            requests=found["success.count"],
            queue_ns=found["queue.ns"],
            compute_ns=sum(found[f"{part}.ns"] for part in _COMPUTE),
            cache_hits=found["cache_hit.count"],
            rows=int(model.get("inference_count", 0)),
            batches=int(model.get("execution_count", 0)),
        )
    return {step: dict(total) for step, total in totals.items()}


def between(before: Counters, after: Counters) -> dict[str, StepTime]:
    """The steps that ran between two readings of one server."""
    times = {}
    for step in sorted(after, key=lambda step: _ORDER.get(step, len(_ORDER))):
        spent = Counter(after[step])
        spent.subtract(before.get(step, {}))
        if min(spent.values()) < 0:
            return {}  # The server restarted, or another replica gave the second reading.
        if requests := spent["requests"]:
            times[step] = StepTime(
                requests=requests,
                queue_ms=spent["queue_ns"] / requests / 1e6,
                compute_ms=spent["compute_ns"] / requests / 1e6,
                batch_size=spent["rows"] / max(spent["batches"], 1),
                cache_hits=spent["cache_hits"],
            )
    return times
