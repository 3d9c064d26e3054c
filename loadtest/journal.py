"""The folder through which Locust's processes hand their observations to `platewise loadtest`."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from platewise.loadtest.steps import Counters
from platewise.report import Report

Outcome = Literal["answered", "refused", "wrong", "failed"]


class Sample(BaseModel):
    """One request. Its latency runs from when it was due, however late it was sent."""

    due: float
    latency_ms: float
    outcome: Outcome
    error: str | None = None


class Boundary(BaseModel):
    """The moment between two stages."""

    at: float
    counters: Counters


@dataclass(frozen=True)
class Journal:
    folder: Path

    def add(self, entry: Sample | Boundary) -> None:
        with (self.folder / f"{type(entry).__name__}-{os.getpid()}.jsonl").open("a") as file:
            file.write(entry.model_dump_json() + "\n")

    def samples(self) -> list[Sample]:
        return [Sample.model_validate_json(line) for line in self._lines(Sample)]

    def boundaries(self) -> list[Boundary]:
        return [Boundary.model_validate_json(line) for line in self._lines(Boundary)]

    def write_answers(self, reports: dict[str, Report]) -> None:
        (self.folder / "answers.json").write_text(json.dumps(reports))

    def answers(self) -> dict[str, Report]:
        reports: dict[str, Report] = json.loads((self.folder / "answers.json").read_text())
        return reports

    def _lines(self, kind: type[BaseModel]) -> list[bytes]:
        paths = self.folder.glob(f"{kind.__name__}-*.jsonl")
        return [line for path in paths for line in path.read_bytes().splitlines()]
