"""The CSV that `platewise analyze --csv` writes as it goes, and resumes after an interruption."""

from __future__ import annotations

import csv
import hashlib
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

from platewise import legend
from platewise.contract import EXTRA_NUTRIENTS, NUTRIENTS
from platewise.errors import InputError
from platewise.folders import Job
from platewise.report import Report
from platewise.sheets import as_text

_BOUNDS = {"value": "", "low": "_low", "high": "_high"}
COLUMNS = [
    "path",
    "error",
    "is_food",
    "dish",
    "dish_probability",
    "basis",
    *(name + suffix for name in NUTRIENTS + EXTRA_NUTRIENTS for suffix in _BOUNDS.values()),
    "volume_ml",
    "ingredients",
    "model",
    "options",  # Last, and of a fixed length, so that it also shows a row to be whole.
]
_DIGEST_LENGTH = 12


class Results:
    def __init__(self, file: Path, model: str) -> None:
        self._file, self._model = file, model

    def resume(self, jobs: Sequence[Job], redo: Collection[Job] = ()) -> list[Job]:
        """The jobs still to do. Their old rows, and a row that was cut short, leave the file."""
        if not self._has_content():
            return list(jobs)
        keys = {job: (_real(job.photo), self._options(job)) for job in jobs}
        wanted, again = set(keys.values()), {keys[job] for job in redo}
        photos = {photo for photo, _ in wanted}
        done = set()
        real = self._file.resolve()
        kept = real.with_name(f".{real.name}.partial")
        try:
            with _open(kept, "w") as stream:
                writer = csv.DictWriter(stream, COLUMNS)
                writer.writeheader()
                for row in self._whole_rows():
                    key = _real(row["path"].removeprefix("'")), row["options"]
                    if key[0] in photos and (row["error"] or key in again):
                        continue
                    if key[0] in photos and key not in wanted:
                        raise InputError(
                            f"{self._file} holds an answer for {row['path']} with other options "
                            "or another model. Give --csv a new file, or delete this one."
                        )
                    done.add(key)
                    writer.writerow(row)
            shutil.copymode(real, kept)
            kept.replace(real)
        finally:
            kept.unlink(missing_ok=True)
        return [job for job in jobs if keys[job] not in done]

    @contextmanager
    def appending(self) -> Iterator[Callable[[Job, Report | InputError], None]]:
        is_new = not self._has_content()
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with _open(self._file, "a") as stream:
            writer = csv.DictWriter(stream, COLUMNS, extrasaction="ignore")
            if is_new:
                writer.writeheader()

            def write(job: Job, answer: Report | InputError) -> None:
                cells = {"error": str(answer)} if isinstance(answer, InputError) else _cells(answer)
                cells = {"path": str(job.photo or ""), **cells, "options": self._options(job)}
                writer.writerow(
                    {name: as_text(c) if isinstance(c, str) else c for name, c in cells.items()}
                )
                stream.flush()

            yield write

    def _has_content(self) -> bool:
        return self._file.is_file() and self._file.stat().st_size > 0

    def _whole_rows(self) -> Iterator[dict[str, str]]:
        foreign = "is not as `platewise analyze` wrote it. Give --csv a new file."
        with _open(self._file, "r") as stream:
            if stream.readline().rstrip() != ",".join(COLUMNS):
                raise InputError(f"{self._file} exists and {foreign}")
            rows = csv.DictReader(stream, COLUMNS)
            for row in rows:
                if len(row) == len(COLUMNS) and len(row["options"] or "") == _DIGEST_LENGTH:
                    yield row
                elif next(rows, None):  # Only the last row can have been cut short.
                    raise InputError(f"{self._file}, near row {rows.line_num}, {foreign}")

    def _options(self, job: Job) -> str:
        """A digest, so that a changed request is noticed without the file keeping a caption."""
        options = self._model, job.camera, job.caption, job.ingredients, job.weight_g
        digest = hashlib.sha256(ascii((*options, _real(job.depth))).encode()).hexdigest()
        return f"x{digest}"[:_DIGEST_LENGTH]  # The letter stops spreadsheets reading a number.


def _open(file: Path, mode: Literal["r", "w", "a"]) -> TextIO:
    # File names need not be UTF-8, and must come back as they were to be recognised.
    return file.open(mode, encoding="utf-8", errors="surrogateescape", newline="")


def _real(path: Path | str | None) -> str:
    return str(Path(path).resolve()) if path else ""


def _cells(report: Report) -> dict[str, object]:
    cells: dict[str, object] = {
        "is_food": {True: "true", False: "false", None: None}[report.get("is_food")],
        "basis": report.get("basis"),
        "volume_ml": report.get("volume_ml"),
        "model": f"{report['model']['name']}/{report['model']['version']}",
        "ingredients": "; ".join(
            food["name"] + (f" {legend.amount(food['mass_g'])} g" if "mass_g" in food else "")
            for food in report.get("ingredients", [])
        ),
    }
    for dish in report.get("dish", [])[:1]:
        cells |= {"dish": dish["name"], "dish_probability": dish["probability"]}
    for name, total in (report.get("nutrition") or {}).items():
        cells |= {name + suffix: total.get(bound) for bound, suffix in _BOUNDS.items()}
    return cells
