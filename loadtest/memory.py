"""The memory of a server that is made of several processes."""

from __future__ import annotations

from contextlib import suppress

import psutil

from platewise.errors import InputError


def memory_mb(pid: int) -> float:
    """The proportional set size of a process and its descendants: a shared page counts once."""
    try:
        root = psutil.Process(pid)
        total = root.memory_full_info().pss
        for child in root.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                total += child.memory_full_info().pss
    except psutil.Error:
        raise InputError(f"Process {pid} is not running here, or is another user's.") from None
    return float(total / 1e6)
