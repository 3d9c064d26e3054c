"""`platewise analyze`"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from platewise.contract import DEFAULT_ENSEMBLE
from platewise.errors import InputError

if TYPE_CHECKING:
    from platewise.query import Backend


def analyze(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", help="Photos, folders of photos, or CSV files that list them."),
    ] = None,
    url: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="A server, as http://host:port or grpc://host:port. Without one, the model runs "
            "in this process.",
        ),
    ] = None,
    model_repository: Annotated[
        Path | None,
        Option(metavar="DIR", exists=True, file_okay=False, help="Run this export in-process."),
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="The ensemble to ask.")] = DEFAULT_ENSEMBLE,
    camera: Annotated[
        str | None, Option(metavar="NAME", help="The profile of the fixed camera or the menu.")
    ] = None,
    caption: Annotated[str | None, Option(metavar="TEXT", help="What the meal is called.")] = None,
    ingredients: Annotated[
        str | None, Option(metavar="TEXT", help='What is in it, such as "rice 150 g, egg".')
    ] = None,
    weight: Annotated[float | None, Option(metavar="GRAMS", help="The food's weight.")] = None,
    depth: Annotated[
        Path | None, Option(metavar="FILE", help="A 16-bit depth map of the same frame.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON report to a line.")] = False,
    csv: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="Write a row for each photo. A rerun resumes."),
    ] = None,
    overlay: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Draw each answer over its photo, in DIR."),
    ] = None,
    jobs: Annotated[
        int, Option(metavar="N", min=1, max=256, help="How many photos to keep in flight.")
    ] = 8,
) -> None:
    """Estimate the dish, ingredients and nutrition in photos."""
    if url and model_repository:
        raise typer.BadParameter("give --url or --model-repository, not both.")
    if as_json and csv:
        raise typer.BadParameter("give --json or --csv, not both.")
    if not (paths or caption):
        raise typer.BadParameter("give a photo, a folder or a CSV file that lists photos.")

    from platewise.cli import batch
    from platewise.folders import Job, find_jobs
    from platewise.results import Results

    defaults = Job(None, camera, caption, ingredients, weight, depth)
    found = find_jobs(paths, defaults) if paths else [defaults]
    pictures = batch.overlay_files(found, overlay) if overlay else {}
    with ExitStack() as stack:
        if csv:
            results = Results(csv, model)
            todo = results.resume(found, [job for job in pictures if not pictures[job].exists()])
            show = stack.enter_context(results.appending())
        else:
            todo, show = found, batch.print_json if as_json else batch.print_table
        failures: list[InputError] = []
        if todo:
            backend = _backend(stack, url, model_repository, model, many=len(todo) > 1)
            done = len(found) - len(todo)
            try:
                failures = batch.run(backend, todo, jobs, pictures, show, done, to_file=bool(csv))
            except KeyboardInterrupt:
                if csv:
                    typer.echo(f"\nStopped. Run the same command to go on with {csv}.", err=True)
                raise
    if csv:
        batch.summarise(csv, len(found), len(todo), failures)
    if failures:
        raise typer.Exit(1)


def _backend(
    stack: ExitStack, url: str | None, repository: Path | None, model: str, *, many: bool
) -> Backend:
    if url:
        from platewise.client import Client

        # A long run is worth ten seconds' wait for a busy server. One photo is not.
        return stack.enter_context(Client(url, model, retries=11 if many else 5))

    from platewise.handlers.runner import Ensemble

    if repository is None:
        from platewise.export.repository import ensure

        repository = ensure([model])
    return Ensemble(repository, model)
