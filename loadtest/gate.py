"""Judge a load test against objectives and a baseline. Each check yields what was missed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from platewise.errors import InputError
from platewise.loadtest.result import Result, Settings, StageResult
from platewise.loadtest.shapes import SHAPES

# With fewer answers, the 95th percentile is one or two requests, and mostly chance.
ANSWERS_FOR_P95 = 100


@dataclass(frozen=True)
class Objectives:
    p95_ms: float | None = None
    throughput: float | None = None
    memory_growth_mb: float | None = None
    baseline: Result | None = None
    tolerance: float = 0.2

    def require_comparable(self, settings: Settings) -> None:
        if self.baseline is None:
            return
        for name, was in self.baseline.settings:
            if was != (now := getattr(settings, name)):
                what = f"{name} {was}, and this run has {now}"
                if name == "requests_digest":
                    what = "other photos, or other inputs with them"
                raise InputError(f"The baseline was run with {what}. They cannot be compared.")
        names = [stage.name for stage in SHAPES[settings.shape].stages]
        if [stage.name for stage in self.baseline.stages] != names:
            raise InputError(f"The baseline must have the stages {', '.join(names)}.")
        if self.baseline.misses:
            raise InputError("The baseline is a run that failed. Save one that passed.")

    def misses(self, result: Result) -> list[str]:
        found = [f"{stage.name}: {miss}" for stage in result.stages for miss in self._stage(stage)]
        found += [*self._throughput(result.stages), *self._memory(result.stages)]
        if self.baseline:
            for now, was in zip(result.stages, self.baseline.stages, strict=True):
                found += [f"{now.name}: {miss}" for miss in self._regressions(now, was)]
        return found

    def _stage(self, stage: StageResult) -> Iterator[str]:
        if stage.wrong:
            yield f"{stage.wrong} answers were wrong"
        if stage.failed:
            yield f"{stage.failed} requests failed"
        if stage.refused and not stage.overloads:
            yield f"{stage.refused} requests were refused"
        if hits := sum(step.cache_hits for step in stage.steps.values()):
            yield f"a response cache answered {hits} times for a step; turn it off to measure"
        if stage.latency_ms is None:
            yield "no request was answered"
        elif not stage.overloads and not self._quick_enough(stage):
            yield f"p95 is {stage.latency_ms.p95:.0f} ms, over the objective of {self.p95_ms:g}"

    def _quick_enough(self, stage: StageResult) -> bool:
        return stage.latency_ms is not None and (
            self.p95_ms is None or stage.latency_ms.p95 <= self.p95_ms
        )

    def _throughput(self, stages: list[StageResult]) -> Iterator[str]:
        best = max((s.answered_per_s for s in stages if self._quick_enough(s)), default=0)
        if self.throughput is not None and best < self.throughput:
            within = "" if self.p95_ms is None else f" within a p95 of {self.p95_ms:g} ms"
            yield (
                f"the best throughput{within} is {best:.1f} a second, "
                f"under the objective of {self.throughput:g}"
            )

    def _memory(self, stages: list[StageResult]) -> Iterator[str]:
        if self.memory_growth_mb is None:
            return
        peaks = [stage.memory_mb for stage in stages if stage.memory_mb is not None]
        if len(peaks) < 2:
            yield "memory growth needs readings from two stages or more"
        elif (growth := max(peaks) - peaks[0]) > self.memory_growth_mb:
            yield f"memory grew by {growth:.0f} MB, over the objective of {self.memory_growth_mb:g}"

    def _regressions(self, now: StageResult, was: StageResult) -> Iterator[str]:
        if now.answered_per_s < was.answered_per_s * (1 - self.tolerance):
            yield (
                f"throughput fell from the baseline's {was.answered_per_s:.1f} a second "
                f"to {now.answered_per_s:.1f}"
            )
        if now.latency_ms is None or was.latency_ms is None:
            return
        enough = min(now.answered, was.answered) >= ANSWERS_FOR_P95
        for name in ("p50", "p95") if enough else ("p50",):
            before, after = getattr(was.latency_ms, name), getattr(now.latency_ms, name)
            if after > before * (1 + self.tolerance):
                yield f"{name} rose from the baseline's {before:.0f} ms to {after:.0f}"
