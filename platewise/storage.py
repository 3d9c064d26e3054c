"""Where exports are kept, and how a file or a folder is written whole or not at all."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

CACHE = Path(os.environ.get("PLATEWISE_CACHE") or user_cache_path("platewise")).absolute()


def digest(*parts: object) -> str:
    """A short name for some settings and, for each part that is a path, that file's content."""
    whole = hashlib.sha256()
    for part in parts:
        whole.update(part.read_bytes() if isinstance(part, Path) else repr(part).encode())
    return whole.hexdigest()[:16]


@contextlib.contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Lock `folder` against other writers, and lend an empty scratch folder beside it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = folder.with_name(f".{folder.name}.draft")
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        shutil.rmtree(draft, ignore_errors=True)  # A writer that was killed leaves one.
        draft.mkdir()
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def write_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Unless `folder` exists, have `fill` write a draft, which then takes its name."""
    if not folder.exists():
        with drafting(folder) as draft:
            if not folder.exists():
                fill(draft)
                draft.rename(folder)
    return folder


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write that then takes the place of `path`, so a kill leaves the old one whole."""
    partial = path.with_name(f".{path.name}.partial")
    yield partial
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(path)


def replace_text(path: Path, text: str) -> None:
    """Write a file in one step, and leave it untouched if it would not change."""
    if not path.exists() or path.read_text("utf-8") != text:
        with replacing(path) as partial:
            partial.write_text(text, "utf-8")


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Share a large file's blocks where the file system allows."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
