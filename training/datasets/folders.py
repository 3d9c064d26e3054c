"""Find a data set under `--data`."""

from __future__ import annotations

from pathlib import Path

from platewise.errors import InputError


def find(data: Path, marker: str) -> Path | None:
    """`data` or the subfolder of it that holds `marker`, a glob or "this or that" of globs."""
    if not data.is_dir():
        raise InputError(f"{data} is not a folder. Give --data a data set, or a folder of them.")
    folders = [data, *sorted(child for child in data.iterdir() if child.is_dir())]
    globs = marker.split(" or ")
    return next((folder for folder in folders for glob in globs if any(folder.glob(glob))), None)


def locate(data: Path, marker: str, title: str) -> Path:
    folder = find(data, marker)
    if folder is None:
        raise InputError(
            f"{title} is not in {data}: neither it nor a folder in it holds {marker}. "
            "docs/training.md says how to download it."
        )
    return folder
