"""Find the photos that a user means by some files, folders and photo lists."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from platewise import sheets
from platewise.errors import InputError
from platewise.formats import SIGNATURE_BYTES, format_of
from platewise.query import Query, read_file

OVERLAY_SUFFIX = ".overlay.jpg"

_PHOTO_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif", ".webp", ".tif", ".tiff", ".bmp", ".gif",
)  # fmt: skip
_LIST_SUFFIXES = (".csv", ".tsv")
# `mass_g` is left out on purpose: in a file of labels it is the answer, not an input.
_LIST_COLUMNS: sheets.Columns = {
    **sheets.PHOTO,
    "camera": (),
    "caption": ("title", "description"),
    "ingredients": (),
    "weight_g": ("weight", "grams", "weight grams"),
    "depth": (),
}


@dataclass(frozen=True, slots=True, repr=False)
class Job:
    """A query whose files have not been read yet."""

    photo: Path | None = None
    camera: str | None = None
    caption: str | None = None
    ingredients: str | None = None
    weight_g: float | None = None
    depth: Path | None = None

    def query(self) -> Query:
        photo, depth = read_file(self.photo), read_file(self.depth)
        return Query(photo, self.camera, self.caption, self.ingredients, self.weight_g, depth)


def find_jobs(paths: Sequence[Path], defaults: Job) -> list[Job]:
    """A job for each photo, in order. One that a list describes is not taken from a folder too."""
    lists = {path: _listed(path, defaults) for path in paths if _is_list(path)}
    listed = {job.photo.resolve() for jobs in lists.values() for job in jobs if job.photo}
    jobs: list[Job] = []
    for path in paths:
        if path in lists:
            jobs += lists[path]
        elif path.is_dir():
            photos = list(photos_under(path))
            if not photos:
                raise InputError(f"There are no photos in {path}.")
            jobs += (replace(defaults, photo=p) for p in photos if p.resolve() not in listed)
        else:
            jobs.append(replace(defaults, photo=path))
    return jobs


def photos_under(folder: Path) -> Iterator[Path]:
    """Each file that is named like a photo or starts like one, in sorted order.

    Hidden files and folders are passed over, and so are the pictures that `--overlay` writes.
    """
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            path = Path(parent, name)
            if not name.startswith(".") and not name.endswith(OVERLAY_SUFFIX) and _is_photo(path):
                yield path


def _raise(error: OSError) -> None:
    raise error


def _is_photo(path: Path) -> bool:
    if path.suffix.lower() in _PHOTO_SUFFIXES:
        return path.is_file() or not path.exists()  # A broken link earns an error; a pipe hangs.
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return format_of(file.read(SIGNATURE_BYTES)) is not None


def _is_list(path: Path) -> bool:
    return path.suffix.lower() in _LIST_SUFFIXES and not path.is_dir() and not _is_photo(path)


def _listed(path: Path, defaults: Job) -> list[Job]:
    jobs = []
    for row in sheets.read(path, _LIST_COLUMNS, required=["photo"]):
        weight_g = row.number("weight_g")
        jobs.append(
            Job(
                row.path("photo"),
                row.text("camera") or defaults.camera,
                row.text("caption") or defaults.caption,
                row.text("ingredients") or defaults.ingredients,
                defaults.weight_g if weight_g is None else weight_g,
                row.path("depth") or defaults.depth,
            )
        )
    return jobs
