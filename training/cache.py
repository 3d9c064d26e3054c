"""Work that is done once and kept in the user's cache folder. Any of it may be deleted."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from platewise.storage import CACHE, write_once


def fingerprint(files: Iterable[Path]) -> str:
    """Changes when any of the files does."""
    digest = hashlib.sha256()
    for file in files:
        status = file.stat()
        digest.update(repr((str(file.resolve()), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def cache_entry(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The folder for `key`, which `fill` writes the first time. It appears whole or not at all."""
    return write_once(CACHE / kind / hashlib.sha256(key.encode()).hexdigest()[:24], fill)
