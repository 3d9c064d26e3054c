"""Run Locust against a server, and sum up each stage of the run."""

from __future__ import annotations

import hashlib
import itertools
import math
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from platewise.client import Client
from platewise.contract import DEFAULT_ENSEMBLE
from platewise.errors import InputError, PlatewiseError
from platewise.loadtest import steps
from platewise.loadtest.answers import Answers, WrongAnswerError
from platewise.loadtest.journal import Boundary, Journal, Sample
from platewise.loadtest.memory import allocated_mb
from platewise.loadtest.result import Latency, Result, Settings, StageResult
from platewise.loadtest.shapes import SHAPES, Stage
from platewise.loadtest.workload import Workload

LOCUSTFILE = Path(__file__).with_name("locustfile.py")
MEMORY_INTERVAL_S = 1


@dataclass(frozen=True)
class LoadTest:
    url: str
    workload: Workload
    model: str = DEFAULT_ENSEMBLE
    shape: str = "ramp"
    users: int = 16
    rate: float | None = None
    """Requests a second from all the users together. Without it, each waits for its answer."""
    seconds: int | None = None
    workers: int = 1
    server_pid: int | None = None

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"There is no shape {self.shape!r}. Use {', '.join(SHAPES)}.")
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise InputError("The rate must be a positive number of requests a second.")
        shortest = math.ceil(1 / min(stage.share for stage in SHAPES[self.shape].stages))
        if self.seconds is not None and self.seconds < shortest:
            raise InputError(f"A {self.shape} needs at least {shortest} seconds.")

    def settings(self) -> Settings:
        digest = hashlib.sha256()
        for query in self.workload.queries().values():
            for name, tensor in query.tensors().items():
                digest.update(name.encode() + tensor.item())
        return Settings(
            model=self.model,
            protocol=self.url.partition(":")[0],
            shape=self.shape,
            users=self.users,
            rate=self.rate,
            requests_digest=digest.hexdigest()[:16],
        )

    def run(self) -> Result:
        started = datetime.now(UTC).isoformat(timespec="seconds")
        if self.server_pid:
            allocated_mb(self.server_pid)  # A wrong id is better found before the run.
        with tempfile.TemporaryDirectory() as folder:
            journal = Journal(Path(folder))
            journal.write_answers(self._answers_alone().first)
            memory = self._run_locust(journal)
            samples, boundaries = journal.samples(), journal.boundaries()
        windows = zip(SHAPES[self.shape].stages, itertools.pairwise(boundaries), strict=True)
        # What falls due while the users are being stopped belongs to no stage.
        errors = Counter(
            sample.error
            for sample in samples
            if sample.error and sample.outcome != "refused" and sample.due < boundaries[-1].at
        )
        return Result(
            started=started,
            settings=self.settings(),
            stages=[self._sum_up(stage, *window, samples, memory) for stage, window in windows],
            errors=dict(errors.most_common(10)),
        )

    def _answers_alone(self) -> Answers:
        """Ask about each photo on its own. That also warms the server up."""
        answers = Answers(self.model)
        with Client(self.url, self.model) as client:
            for photo, query in self.workload.queries().items():
                try:
                    answers.check(photo, client.infer(query.tensors()))
                except InputError as error:
                    raise InputError(f"{self.workload.photos / photo}: {error}") from None
                except WrongAnswerError as error:
                    raise PlatewiseError(f"{error}, before any load was applied.") from None
        return answers

    def _run_locust(self, journal: Journal) -> dict[float, float]:
        """Return the server's memory, by the time of each reading."""
        options: dict[str, object] = {
            name: value.resolve() if isinstance(value, Path) else value
            for name, value in asdict(self.workload).items()
        }
        options |= {
            "locustfile": LOCUSTFILE,
            "host": self.url,
            "model": self.model,
            "shape": self.shape,
            "users": self.users,
            "user-rate": self.rate and self.rate / self.users,
            "run-time": self.seconds,
            "journal": journal.folder,
        }
        if self.workers > 1:
            port = _free_port()
            options |= {"processes": self.workers, "master-bind-port": port, "master-port": port}
        command = [sys.executable, "-m", "locust", "--headless", "--only-summary"]
        command += [f"--{name}={value}" for name, value in options.items() if value]
        memory = {}
        log = journal.folder / "locust.log"
        # Started in the journal's folder, so that no locust.conf of the user's changes the run.
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, cwd=journal.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            ) as locust,
        ):
            try:
                while locust.poll() is None:
                    if self.server_pid:
                        with suppress(InputError):  # A server that died shows as failures.
                            memory[time.time()] = allocated_mb(self.server_pid)
                    with suppress(subprocess.TimeoutExpired):
                        locust.wait(MEMORY_INTERVAL_S)
            finally:
                locust.terminate()
        if len(journal.boundaries()) <= len(SHAPES[self.shape].stages):
            raise PlatewiseError(f"Locust stopped early:\n{log.read_text()[-2000:]}")
        return memory

    def _sum_up(
        self,
        stage: Stage,
        start: Boundary,
        end: Boundary,
        samples: list[Sample],
        memory: dict[float, float],
    ) -> StageResult:
        seconds = end.at - start.at
        due = [sample for sample in samples if start.at <= sample.due < end.at]
        outcomes = Counter(sample.outcome for sample in due)
        # Throughput counts answers when they arrive, or a growing queue would pass for capacity.
        arrived = sum(
            sample.outcome == "answered"
            and start.at <= sample.due + sample.latency_ms / 1000 < end.at
            for sample in samples
        )
        return StageResult(
            name=stage.name,
            overloads=stage.overloads,
            users=stage.users(self.users),
            seconds=seconds,
            offered_per_s=len(due) / seconds,
            answered_per_s=arrived / seconds,
            answered=outcomes["answered"],
            refused=outcomes["refused"],
            wrong=outcomes["wrong"],
            failed=outcomes["failed"],
            latency_ms=Latency.of([s.latency_ms for s in due if s.outcome == "answered"]),
            refusal_ms=Latency.of([s.latency_ms for s in due if s.outcome == "refused"]),
            steps=steps.between(start.counters, end.counters) if start.counters else {},
            memory_mb=max(
                (mb for at, mb in memory.items() if start.at <= at < end.at), default=None
            ),
        )


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
