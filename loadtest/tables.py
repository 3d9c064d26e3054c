"""A load test's result as rows of text, for the terminal and the page alike."""

from __future__ import annotations

from typing import TypeAlias

from platewise.loadtest.result import Result

Rows: TypeAlias = list[dict[str, str]]


def stage_rows(result: Result) -> Rows:
    rows = [
        {
            "Stage": stage.name,
            "Users": str(stage.users),
            "Sent /s": f"{stage.offered_per_s:.1f}",
            "Answered /s": f"{stage.answered_per_s:.1f}",
            "p50 ms": f"{stage.latency_ms.p50:.0f}" if stage.latency_ms else "",
            "p95 ms": f"{stage.latency_ms.p95:.0f}" if stage.latency_ms else "",
            "Refused": str(stage.refused),
            "Refusal p50 ms": f"{stage.refusal_ms.p50:.0f}" if stage.refusal_ms else "",
            "Wrong": str(stage.wrong),
            "Failed": str(stage.failed),
            "Allocated MB": f"{stage.memory_mb:.0f}" if stage.memory_mb else "",
        }
        for stage in result.stages
    ]
    filled = [column for column in rows[0] if any(row[column] for row in rows)]
    return [{column: row[column] for column in filled} for row in rows]


def step_rows(result: Result) -> Rows:
    return [
        {
            "Stage": stage.name,
            "Step": name,
            "Requests": str(step.requests),
            "Queue ms": f"{step.queue_ms:.1f}",
            "Compute ms": f"{step.compute_ms:.1f}",
            "Batch size": f"{step.batch_size:.1f}",
        }
        for stage in result.stages
        for name, step in stage.steps.items()
    ]


def markdown(rows: Rows) -> str:
    """A table that is as readable in a terminal as on a page of the docs."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
