"""The section on making a model: an export, and an epoch of training."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from platewise.errors import PlatewiseError
from platewise.loadtest.bench.timing import Effort, spread
from platewise.loadtest.bench.ways import PLATEWISE, run_command
from platewise.loadtest.tables import markdown

RECIPE = "platenet/small"


def building(_: Path, effort: Effort) -> Iterator[str]:
    """`platewise export`, and a training epoch if PLATEWISE_DATA names the data sets."""
    with tempfile.TemporaryDirectory() as scratch:
        empty_cache = os.environ | {"PLATEWISE_CACHE": scratch}
        seconds = {
            f"`platewise export`, {state}": [run_command("export", environment=empty_cache)[0]]
            for state in ("with an empty cache", "with nothing changed")
        }
        if data := os.environ.get("PLATEWISE_DATA"):
            epochs = _epochs(data, Path(scratch, "run"), effort.rounds)
            seconds[f"An epoch of `{RECIPE}`, once its features are cached"] = epochs
    yield "### Export and training"
    yield markdown([{"Work": work, "Seconds": spread(each)} for work, each in seconds.items()])


def _epochs(data: str, out: Path, count: int) -> list[float]:
    """The seconds between the lines that a run prints as its epochs end."""
    ends: list[float] = []
    command = [str(PLATEWISE), "train", RECIPE, "--data", data, "--out", str(out)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = ""
        for line in process.stderr or ():
            if line.startswith("epoch"):
                ends.append(time.perf_counter())
            if len(ends) > count:
                process.terminate()
                return [later - earlier for earlier, later in pairwise(ends)]
    raise PlatewiseError(f"`platewise train` failed: {line}")
