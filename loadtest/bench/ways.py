"""The sections on the other ways in: inputs, formats, clients and the command line."""

from __future__ import annotations

import asyncio
import itertools
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean, median

from platewise.client import AsyncClient, Client
from platewise.errors import InputError, PlatewiseError
from platewise.loadtest.bench import photos
from platewise.loadtest.bench.timing import Ask, Effort, Requests, latencies_ms, spread, throughput
from platewise.loadtest.memory import memory_mb
from platewise.loadtest.peers import servers
from platewise.loadtest.tables import markdown
from platewise.loadtest.workload import never_repeating
from platewise.query import Query, ask
from platewise.report import Report

PLATEWISE = Path(sys.executable).with_name("platewise")
CAPTION = "chicken curry with rice"
INGREDIENTS = "white rice 150 g, chicken breast, broccoli"


def ways_in(source: Path, effort: Effort) -> Iterator[str]:
    """Other inputs, formats and clients, and Platewise's own TorchServe archive."""
    small = photos.queries_of(photos.SMALL, source)
    others = {form.name: photos.queries_of(form, source) for form in photos.OTHERS}

    def with_each(**texts: str) -> Requests:
        """Text that holds {} is new each time, so that no step can have cached it."""
        numbers = itertools.count()

        def add(named: tuple[str, Query]) -> tuple[str, Query]:
            caption, listed = (texts.get(field, "") for field in ("caption", "ingredients"))
            caption = caption.format(next(numbers))
            return named[0], replace(named[1], caption=caption, ingredients=listed)

        return map(add, never_repeating(small))

    with ExitStack() as stack:
        server = stack.enter_context(servers.triton())
        urls = {"HTTP": server.http_url, "gRPC": server.grpc_url}
        clients = {name: stack.enter_context(Client(url, retries=0)) for name, url in urls.items()}
        http = partial(ask, clients["HTTP"])
        ways: dict[str, tuple[Ask, Requests]] = {
            f"`Client`, {name}": (partial(ask, client), with_each())
            for name, client in clients.items()
        }
        for name, url in urls.items():
            ways[f"`AsyncClient`, {name}"] = stack.enter_context(_async_client(url)), with_each()
        ways["With a new caption"] = http, with_each(caption=CAPTION + " {}")
        ways["With three known ingredients"] = http, with_each(ingredients=INGREDIENTS)
        ways |= {name: (http, never_repeating(queries)) for name, queries in others.items()}
        archive = stack.enter_context(servers.platewise_torchserve())
        ways["The TorchServe archive"] = archive.ask, with_each()

        brief = replace(effort, seconds=effort.seconds / 2)
        for warm_up in (http, archive.ask):
            throughput(warm_up, with_each(), brief)
        rows = [
            {
                "Way in": name,
                "p50 alone, ms": f"{median(latencies_ms(*way, effort)):.0f}",
                "Photos a second": f"{throughput(*way, brief):.1f}",
            }
            for name, way in ways.items()
        ]
        memory = memory_mb(server.pid)
    yield f"### The ways in, with a {photos.SMALL.name} over HTTP unless it says otherwise"
    yield markdown(rows)
    yield f"After all of these, the server held {memory:.0f} MB."


@contextmanager
def _async_client(url: str) -> Iterator[Ask]:
    """One client on one event loop, to which the timing threads hand their requests."""
    loop, client = asyncio.new_event_loop(), AsyncClient(url, retries=0)
    thread = threading.Thread(target=loop.run_forever)

    def ask_on_loop(query: Query) -> Report:
        return asyncio.run_coroutine_threadsafe(client.analyze(query.photo), loop).result()

    thread.start()
    try:
        yield ask_on_loop
        asyncio.run_coroutine_threadsafe(client.close(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def command_line(source: Path, effort: Effort) -> Iterator[str]:
    """`platewise analyze` on one photo and on a large folder, from start to exit."""
    small = sorted(photos.folder_of(photos.SMALL, source).iterdir())
    with (
        servers.triton() as server,
        Client(server.http_url, retries=0) as client,
        tempfile.TemporaryDirectory(dir=small[0].parents[1]) as scratch,
    ):
        commands: dict[str, list[str | Path]] = {
            "--help": ["--help"],
            "analyze PHOTO": ["analyze", small[0]],
            "analyze PHOTO --url": ["analyze", small[0], "--url", server.http_url],
        }
        rows = []
        for name, arguments in commands.items():
            _, *seconds = (run_command(*arguments)[0] for _ in range(effort.rounds + 2))
            rows.append({"Command": f"`platewise {name}`", "Seconds": spread(seconds, digits=2)})

        folder = Path(scratch, "photos")
        folder.mkdir()
        for number, photo in zip(range(effort.folder_photos), itertools.cycle(small)):
            (folder / f"{number:05}.jpg").hardlink_to(photo)
        requests = never_repeating(photos.queries_of(photos.SMALL, source))
        capacity = partial(throughput, partial(ask, client), requests, effort)
        _, before = capacity(), capacity()
        took, memory = run_command(
            "analyze", folder, "--url", server.http_url, "--csv", f"{folder}.csv"
        )
        server_rate, rate = mean([before, capacity()]), effort.folder_photos / took
    yield "### The command line"
    yield markdown(rows)
    yield (
        f"`platewise analyze DIR --url --csv` took {took:.0f} s for {effort.folder_photos:,} "
        f"photos: {rate:.1f} a second, or {rate / server_rate:.0%} of the server's "
        f"{server_rate:.1f}. It held {memory[len(memory) // 4]:.0f} MB a quarter of the way "
        f"through, and at most {max(memory):.0f} MB."
    )


def run_command(
    *arguments: str | Path, environment: dict[str, str] | None = None
) -> tuple[float, list[float]]:
    """The seconds that a command takes, and its memory once a second."""
    memory: list[float] = []
    start = time.perf_counter()
    with subprocess.Popen(
        [PLATEWISE, *arguments],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while True:
            with suppress(InputError):  # It may have just ended.
                memory.append(memory_mb(process.pid))
            with suppress(subprocess.TimeoutExpired):
                _, errors = process.communicate(timeout=1)
                break
    if process.returncode:
        raise PlatewiseError(f"`platewise {arguments[0]}` failed: {errors}")
    return time.perf_counter() - start, memory
