"""Work that is done once and kept in the user's cache folder. Any of it may be deleted."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def fingerprint(files: Iterable[Path]) -> str:
    """Changes when any of the files does."""
    digest = hashlib.sha256()
    for file in files:
        status = file.stat()
        digest.update(repr((str(file.resolve()), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def cache_entry(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The folder for `key`, which `fill` writes the first time. It appears whole or not at all."""
    entry = user_cache_path("platewise") / kind / hashlib.sha256(key.encode()).hexdigest()[:24]
    if entry.is_dir():
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if not entry.is_dir():
            partial = entry.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(entry)
    return entry
