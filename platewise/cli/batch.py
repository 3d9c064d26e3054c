"""Put a list of photos to a backend, and show each answer as it comes."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import rich
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from platewise.cli import table
from platewise.errors import InputError
from platewise.folders import OVERLAY_SUFFIX, Job
from platewise.parallel import in_order
from platewise.query import Backend, report_of
from platewise.report import Report

Answer = Report | InputError

_stderr = Console(stderr=True, soft_wrap=True)


def run(
    backend: Backend,
    jobs: Sequence[Job],
    threads: int,
    pictures: Mapping[Job, Path],
    show: Callable[[Job, Answer], None],
    done_before: int,
    *,
    to_file: bool,
) -> list[InputError]:
    """Answer each job in order, and return the failures. A bad photo stops no other."""

    def answer(job: Job) -> Answer:
        try:
            query = job.query()
            outputs = backend.infer(query.tensors())
            if query.photo and job in pictures:
                from platewise.overlay import draw

                pictures[job].parent.mkdir(parents=True, exist_ok=True)
                draw(query.photo, outputs).save(pictures[job], quality=88)
        except InputError as error:
            return InputError(str(error))  # Without the traceback, which holds the photo.
        return report_of(outputs)

    # Answers that scroll by in the terminal are their own sign of progress.
    wants_bar = len(jobs) > 1 and _stderr.is_terminal and (to_file or not sys.stdout.isatty())
    progress = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        "photos",
        TimeRemainingColumn(),
        console=_stderr,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not wants_bar,
    )
    failures = []
    with progress, closing(in_order(answer, jobs, threads)) as answers:
        bar = progress.add_task("", total=done_before + len(jobs), completed=done_before)
        for job, result in zip(jobs, answers, strict=True):
            show(job, result)
            progress.advance(bar)
            if isinstance(result, InputError):
                failures.append(result)
    return failures


def overlay_files(jobs: Sequence[Job], folder: Path) -> dict[Job, Path]:
    """Where each picture goes. The photos' own subfolders keep equal names apart."""
    import platewise.overlay  # noqa: F401  Without Pillow, fail before any work is done.

    photos = {job: Path(os.path.normpath(job.photo.absolute())) for job in jobs if job.photo}
    root = os.path.commonpath([photo.parent for photo in photos.values()] or [Path.cwd()])
    return {job: folder / f"{p.relative_to(root)}{OVERLAY_SUFFIX}" for job, p in photos.items()}


def print_json(job: Job, answer: Answer) -> None:
    path = {"path": str(job.photo)} if job.photo else {}
    body = {"error": str(answer)} if isinstance(answer, InputError) else answer
    print(json.dumps({**path, **body}), flush=True)


def print_table(job: Job, answer: Answer) -> None:
    title = str(job.photo or "")
    if isinstance(answer, InputError):
        where = f"{title}: " if title not in str(answer) else ""
        _stderr.print(table.plain("Error:", "bold red"), table.plain(f"{where}{answer}"))
    else:
        rich.get_console().print(table.render(title, answer), "", sep="\n")


def summarise(file: Path, photos: int, attempted: int, failures: Sequence[InputError]) -> None:
    text = f"{file}: {attempted - len(failures):,} answered"
    if photos > attempted:
        text += f", {photos - attempted:,} already there"
    if failures:
        text += f", {len(failures):,} failed (see the column 'error'). The first: {failures[0]}"
    _stderr.print(table.plain(text))
