"""Holds an ensemble's first step back while too many photos are in flight behind it.

Triton limits each step's queue, but not an ensemble's: left alone, preprocessing would decode
every photo only for the backbone to refuse it. While preprocessing waits here its own queue fills,
and Triton refuses the excess there, undecoded.

The first step numbers the rows, the numbers travel in the tensor `TICKET`, and the last step notes
the highest that it has seen. A request that is cancelled or fails on the way therefore needs no
clean-up: the next one to finish accounts for it.
"""

from __future__ import annotations

import contextlib
import fcntl
import mmap
import os
import time
from collections.abc import Iterator
from pathlib import Path

_ISSUED, _FINISHED = 0, 1
_POLL_S = 0.004


class Gate:
    """Two counters in a file, which the steps' processes map and the last of them removes."""

    def __init__(self, path: Path, window: int, patience_s: float = 2.0) -> None:
        self._path, self._window, self._patience_s = path, window, patience_s
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_SH)
        os.ftruncate(self._file, 16)
        self._counters = memoryview(mmap.mmap(self._file, 16)).cast("q")

    @property
    def in_flight(self) -> int:
        return self._counters[_ISSUED] - self._counters[_FINISHED]

    def wait(self) -> None:
        """Return when there is room, or after so long that all in flight may have been lost."""
        deadline = time.monotonic() + self._patience_s
        while self.in_flight >= self._window and time.monotonic() < deadline:
            time.sleep(_POLL_S)

    def issue(self, count: int) -> range:
        with self._locked():
            self._counters[_ISSUED] += count
            last = self._counters[_ISSUED]
        return range(last - count + 1, last + 1)

    def finish(self, ticket: int) -> None:
        with self._locked():
            # A client can call a step directly, with any number.
            if self._counters[_FINISHED] < ticket <= self._counters[_ISSUED]:
                self._counters[_FINISHED] = ticket

    def close(self) -> None:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._path.unlink(missing_ok=True)
        os.close(self._file)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        fcntl.lockf(self._file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)
