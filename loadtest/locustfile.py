"""Send a folder of photos to a Platewise ensemble, and check every answer.

locust --photos meals/
locust --photos meals/ --headless -H grpc://127.0.0.1:8001 -u 16 --user-rate 0.5 --shape spike
"""

# Locust's event hooks and shapes have no annotations.
# mypy: allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import itertools
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, cast

import gevent
import gevent.pool
import gevent.queue
import grpc.experimental.gevent
from locust import LoadTestShape, User, events, task
from locust.env import Environment
from locust.exception import StopTest
from locust.runners import WorkerRunner

from platewise.client import Client, UnavailableError, UnreachableError
from platewise.contract import DEFAULT_ENSEMBLE, ENSEMBLES
from platewise.errors import PlatewiseError
from platewise.loadtest import steps
from platewise.loadtest.answers import Answers, WrongAnswerError
from platewise.loadtest.journal import Boundary, Journal, Outcome, Sample
from platewise.loadtest.shapes import SHAPES
from platewise.loadtest.workload import Workload, never_repeating

# Without this, one gRPC call would block every user of the process.
grpc.experimental.gevent.init_gevent()
# Locust logs its message, and gevent would add a traceback.
gevent.get_hub().NOT_ERROR += (StopTest,)

TIMEOUT_S = 30
PAUSE_AFTER_FAILURE_S = 0.1
GOLDEN_RATIO = (5**0.5 - 1) / 2


@events.init_command_line_parser.add_listener
def _add_options(parser: Any) -> None:
    # Locust would otherwise listen on every interface, and run until it is interrupted.
    parser.set_defaults(web_host="127.0.0.1", master_bind_host="127.0.0.1")
    add = parser.add_argument
    add("--photos", default="", is_required=True, help="A folder of photos")
    add("--model", default=DEFAULT_ENSEMBLE, choices=ENSEMBLES, help="The ensemble")
    add(
        "--user-rate",
        type=float,
        default=0.0,
        help="Requests a second from each user, whether or not the last was answered. "
        "At 0, a user sends the next as soon as it has an answer",
    )
    add("--connections", type=int, default=256, help="The most requests in flight, per process")
    add("--camera", default="", help="A camera profile to send with each photo")
    add("--caption", default="", help="A caption to send with each photo")
    add("--ingredients", default="", help="An ingredient list to send with each photo")
    add("--depth", default="", help="A depth map to send with each photo")
    add("--shape", choices=SHAPES, include_in_web_ui=False, help="Vary the users over the run")
    add("--journal", include_in_web_ui=False, help="Used by `platewise loadtest`")


@events.init.add_listener
def _plan(environment: Environment, **_: Any) -> None:
    options = _options(environment)
    if isinstance(environment.runner, WorkerRunner):
        return
    options.run_time = options.run_time or SHAPES[options.shape or "steady"].seconds
    if options.shape:
        environment.shape_class = Stages(environment)


@events.test_start.add_listener
def _load(environment: Environment, **_: Any) -> None:
    try:
        Diner.sender = Sender(environment)
    except (PlatewiseError, OSError) as error:
        environment.process_exit_code = 2
        raise StopTest(error) from None


def _options(environment: Environment) -> Namespace:
    return cast("Namespace", environment.parsed_options)


def _connect(environment: Environment) -> Client:
    # A retry would hide a refusal.
    url = environment.host or Diner.host
    return Client(url, _options(environment).model, timeout_s=TIMEOUT_S, retries=0)


class Sender:
    """Sends the requests of all the users in this process, and records how each went."""

    def __init__(self, environment: Environment) -> None:
        options = _options(environment)
        if not options.photos:
            raise PlatewiseError("Name a folder of photos with --photos.")
        if not 0 <= options.user_rate < float("inf") or options.connections < 1:
            raise PlatewiseError("--user-rate must be 0 or more, and --connections 1 or more.")
        workload = Workload(
            Path(options.photos),
            options.camera,
            options.caption,
            options.ingredients,
            Path(options.depth) if options.depth else None,
        )
        self._environment = environment
        self._queries = never_repeating(workload.queries())
        self._journal = Journal(Path(options.journal)) if options.journal else None
        self._answers = Answers(options.model, self._journal.answers() if self._journal else {})
        # Last in, first out: a connection is opened only when all the open ones are busy.
        self._idle = gevent.queue.LifoQueue()
        for client in [*[None] * (options.connections - 1), _connect(environment)]:
            self._idle.put(client)

    def send(self, due: float) -> Outcome:
        client = self._idle.get() or _connect(self._environment)
        photo, query = next(self._queries)
        outcome: Outcome = "answered"
        error: Exception | None = None
        try:
            self._answers.check(photo, client.infer(query.tensors()))
        except UnreachableError as lost:
            outcome, error = "failed", lost
        except UnavailableError as refusal:
            outcome, error = "refused", refusal
        except WrongAnswerError as wrong:
            outcome, error = "wrong", wrong
        except PlatewiseError as failure:
            outcome, error = "failed", failure
        finally:
            self._idle.put(client)
        latency_ms = (time.time() - due) * 1000
        name = self._answers.model
        self._environment.events.request.fire(
            request_type="infer",
            # On a row of their own, quick refusals cannot lower the answers' percentiles.
            name=f"{name} ({outcome})" if error else name,
            response_time=latency_ms,
            response_length=0,
            exception=error,
        )
        if self._journal:
            message = str(error) if error else None
            self._journal.add(
                Sample(due=due, latency_ms=latency_ms, outcome=outcome, error=message)
            )
        return outcome


class Diner(User):
    host: str = "http://127.0.0.1:8000"
    sender: ClassVar[Sender]
    _numbers: ClassVar[Iterator[int]] = itertools.count()

    def on_start(self) -> None:
        self._in_flight = gevent.pool.Group()
        rate = _options(self.environment).user_rate
        self._period = 1 / rate if rate else 0
        # Steps of the golden ratio spread any number of users almost evenly over the period.
        worker = getattr(self.environment.runner, "worker_index", 0)
        phase = (next(self._numbers) * GOLDEN_RATIO + worker * 2**0.5) % 1
        self._due = time.time() + phase * self._period

    @task
    def analyze(self) -> None:
        if self._period:
            gevent.sleep(max(0, self._due - time.time()))
            self._in_flight.spawn(self.sender.send, self._due)
            self._due += self._period
        elif self._in_flight.spawn(self.sender.send, time.time()).get() != "answered":
            gevent.sleep(PAUSE_AFTER_FAILURE_S)

    def on_stop(self) -> None:
        # Dropping the requests in flight would drop the slowest ones from the result.
        self._in_flight.join()


class Stages(LoadTestShape):
    abstract = True  # Locust would apply it to every run. `--shape` does, to those that ask.
    use_common_options = True

    def __init__(self, environment: Environment) -> None:
        super().__init__()
        self.runner = environment.runner
        self._environment = environment
        self._rewind()
        environment.events.test_stop.add_listener(self._rewind)

    def _rewind(self, **_: Any) -> None:
        self._stage = -1

    def tick(self) -> tuple[int, float] | None:
        options = _options(self._environment)
        stages = SHAPES[options.shape].stages
        ends_at = options.run_time * sum(stage.share for stage in stages[: self._stage + 1])
        # Ticks come once a second: move on at the nearest.
        if self.get_run_time() + 0.5 >= ends_at:
            self._stage += 1
            if options.journal:
                Journal(Path(options.journal)).add(self._boundary(options.model))
        if self._stage >= len(stages):
            return None
        return stages[self._stage].users(options.num_users or 16), 10_000

    def _boundary(self, model: str) -> Boundary:
        counters: steps.Counters = {}
        # An operator may have closed the statistics. The run then lacks only the steps' times.
        with suppress(PlatewiseError), _connect(self._environment) as client:
            counters = steps.counters(client.statistics(), model)
        return Boundary(at=time.time(), counters=counters)
