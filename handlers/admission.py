"""Counts the requests in an ensemble, so that the excess is refused before it is decoded.

Triton 2.51 has no such limit for an ensemble. Its limit for one step, `max_queue_size`, would
refuse photos that were already decoded, and makes the batcher miss wake-ups and sleep for 500 ms.

So a step in front gives each request a numbered ticket, which the last step hands back. Requests
finish nearly in order, so a ticket that comes back also clears all before it. One that a client
cancelled on the way, of which no step hears, therefore needs no clean-up.
"""

from __future__ import annotations

import contextlib
import fcntl
import mmap
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_ISSUED, _MOVED_NS = 0, 1


class Gate:
    """The tickets in flight, in a file that the steps' processes map and the last one removes."""

    def __init__(self, path: Path, limit: int, patience_s: float = 2.0) -> None:
        self._path, self._patience_ns = path, patience_s * 1e9
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_SH)
        size = 8 * (2 + limit)
        os.posix_fallocate(self._file, 0, size)
        shared = np.frombuffer(mmap.mmap(self._file, size), np.int64)
        self._state, self._slots = shared[:2], shared[2:]  # A free slot holds 0.

    def admit(self) -> int | None:
        """A ticket, or None when the ensemble is full."""
        with self._locked():
            slot, now = self._slots.argmin(), time.monotonic_ns()
            # When nothing has moved for long, all in flight may be lost. One more finds out.
            if self._slots[slot] and 0 <= now - self._state[_MOVED_NS] < self._patience_ns:
                return None
            ticket = int(self._state[_ISSUED]) + 1
            self._state[_ISSUED], self._state[_MOVED_NS], self._slots[slot] = ticket, now, ticket
            return ticket

    def fail(self, ticket: int) -> None:
        """A request ended early, ahead of those that were admitted before it."""
        with self._locked():
            self._slots[self._slots == ticket] = 0

    def finish(self, ticket: int) -> None:
        with self._locked():
            self._slots[self._slots <= ticket] = 0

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
