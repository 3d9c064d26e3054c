"""What a load test found. This is the format of its JSON file, and so of a baseline."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from platewise.errors import InputError, first_problem
from platewise.loadtest.steps import StepTime


class Settings(BaseModel, allow_inf_nan=False):
    """What must be the same for two runs to be compared."""

    model: str
    protocol: str
    shape: str
    users: int
    rate: float | None
    requests_digest: str


class Latency(BaseModel, allow_inf_nan=False):
    p50: float
    p95: float
    p99: float

    @classmethod
    def of(cls, milliseconds: Sequence[float]) -> Latency | None:
        if not milliseconds:
            return None
        p50, p95, p99 = np.percentile(milliseconds, [50, 95, 99])
        return cls(p50=p50, p95=p95, p99=p99)


class StageResult(BaseModel, allow_inf_nan=False):
    name: str
    overloads: bool
    users: int
    seconds: float
    offered_per_s: float
    answered_per_s: float
    answered: int
    refused: int
    wrong: int
    failed: int
    latency_ms: Latency | None
    refusal_ms: Latency | None
    steps: dict[str, StepTime]
    memory_mb: float | None
    """The peak of what the server had allocated, which leaves out mapped files."""


class Result(BaseModel):
    format_version: Literal[1] = 1
    started: str
    settings: Settings
    stages: list[StageResult]
    errors: dict[str, int]
    """How often each message came with a wrong answer or a failure."""
    misses: list[str] = []
    """The objectives that were missed. The gate passes when there are none."""


def read_result(path: Path) -> Result:
    try:
        return Result.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{path} is not a result of `platewise loadtest` in format 1 ({first_problem(error)})."
        ) from None
