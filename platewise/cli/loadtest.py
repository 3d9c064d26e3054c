"""`platewise loadtest`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from platewise.contract import DEFAULT_ENSEMBLE
from platewise.errors import InputError


def loadtest(
    photos: Annotated[Path, Argument(help="A folder of photos.")],
    url: Annotated[
        str, Option(help="http://host:port or grpc://host:port.")
    ] = "http://127.0.0.1:8000",
    model: Annotated[str, Option(help="The ensemble.")] = DEFAULT_ENSEMBLE,
    shape: Annotated[str, Option(help="steady, ramp, spike or soak.")] = "ramp",
    users: Annotated[int, Option(min=1, help="A ramp's top. A spike has ten times as many.")] = 16,
    rate: Annotated[
        float | None,
        Option(help="Requests a second from those users. Without it, each waits for its answer."),
    ] = None,
    seconds: Annotated[int | None, Option(help="The run's length: 60, or 1200 for a soak.")] = None,
    workers: Annotated[int, Option(min=1, help="Processes that send the load.")] = 1,
    camera: Annotated[str | None, Option(help="Sent with each photo.")] = None,
    caption: Annotated[str | None, Option(help="Sent with each photo.")] = None,
    ingredients: Annotated[str | None, Option(help="Sent with each photo.")] = None,
    depth: Annotated[Path | None, Option(help="Sent with each photo.")] = None,
    server_pid: Annotated[
        int | None, Option(min=1, help="Record the memory of this process and its children.")
    ] = None,
    max_p95_ms: Annotated[float | None, Option(min=0, help="Objective for latency.")] = None,
    min_throughput: Annotated[
        float | None, Option(min=0, help="Objective: answers a second, within --max-p95-ms.")
    ] = None,
    max_growth_mb: Annotated[
        float | None, Option(min=0, help="Objective for memory, after the first stage.")
    ] = None,
    baseline: Annotated[Path | None, Option(help="The result.json of an earlier run.")] = None,
    tolerance: Annotated[
        float, Option(min=0, max=1, help="How much worse than the baseline a stage may be.")
    ] = 0.2,
    out: Annotated[Path, Option(help="Where result.json and report.html go.")] = Path(
        "runs/loadtest"
    ),
) -> None:
    """Load a server, and fail if it misses an objective or a baseline."""
    from platewise.loadtest import page, tables
    from platewise.loadtest.gate import Objectives
    from platewise.loadtest.result import read_result
    from platewise.loadtest.run import LoadTest
    from platewise.loadtest.workload import Workload

    result_file, page_file = out / "result.json", out / "report.html"
    if baseline and baseline.resolve() == result_file.resolve():
        raise InputError("This run would overwrite its baseline. Copy it, or give another --out.")
    if max_growth_mb is not None and server_pid is None:
        raise InputError("--max-growth-mb needs --server-pid.")
    workload = Workload(photos, camera, caption, ingredients, depth)
    test = LoadTest(url, workload, model, shape, users, rate, seconds, workers, server_pid)
    earlier = read_result(baseline) if baseline else None
    objectives = Objectives(max_p95_ms, min_throughput, max_growth_mb, earlier, tolerance)
    objectives.require_comparable(test.settings())
    out.mkdir(parents=True, exist_ok=True)

    typer.echo(f"Running a {shape} test of {model} at {url}.", err=True)
    result = test.run()
    result.misses = objectives.misses(result)
    result_file.write_text(result.model_dump_json(indent=2) + "\n", "utf-8")
    page_file.write_text(page.render(result, earlier), "utf-8")

    typer.echo(tables.markdown(tables.stage_rows(result)))
    typer.echo(f"Wrote {result_file} and {page_file}.")
    for message, count in result.errors.items():
        typer.echo(f"{count} × {message}", err=True)
    for miss in result.misses:
        typer.secho(f"Missed: {miss}.", fg="red", err=True)
    if result.misses:
        raise typer.Exit(1)
    typer.secho("Passed.", fg="green")
