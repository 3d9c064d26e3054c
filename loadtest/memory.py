"""The memory of a server that is made of several processes. A shared page counts once."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

import psutil

from platewise.errors import InputError


def memory_mb(pid: int) -> float:
    """All that a process and its descendants hold, their mapped libraries and weights included."""
    return _proportional_mb(pid, "Pss")


def allocated_mb(pid: int) -> float:
    """Without mapped files, whose pages the kernel may drop at any time, and so hide a leak."""
    return _proportional_mb(pid, "Pss_Anon|Pss_Shmem|SwapPss")


def _proportional_mb(pid: int, fields: str) -> float:
    def kibibytes(pid: int) -> int:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return sum(map(int, re.findall(rf"^(?:{fields}): +(\d+)", rollup, re.MULTILINE)))

    try:
        total = kibibytes(pid)
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(FileNotFoundError, ProcessLookupError):
                total += kibibytes(child.pid)
    except (OSError, psutil.Error):
        raise InputError(f"Cannot read the memory of process {pid}. Is it yours?") from None
    return total * 1024 / 1e6
