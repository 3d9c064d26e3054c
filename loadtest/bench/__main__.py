"""`python -m platewise.loadtest.bench PHOTOS`. Tables go to standard output, progress to error."""

from __future__ import annotations

import argparse
import logging
import re
import sys
import time
from importlib.metadata import version
from pathlib import Path

from platewise.errors import PlatewiseError
from platewise.loadtest.bench import building, costs, overload, peers, timing, ways
from platewise.loadtest.workload import Workload

log = logging.getLogger("platewise")

SECTIONS = {
    "headline": peers.headline,
    "papers": peers.papers,
    "costs": costs.costs,
    "ways": ways.ways_in,
    "cli": ways.command_line,
    "overload": overload.overload,
    "building": building.building,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "make bench",
        description="Time Platewise and its peers. Run it on an otherwise idle machine.",
        epilog="\n".join(f"{name:11}{section.__doc__}" for name, section in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("photos", type=Path, help="a folder of real photos of meals")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="one short round, to see that it runs")
    options = parser.parse_args()
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False  # TorchServe's archiver gives the root logger a handler too.

    effort = timing.QUICK if options.quick else timing.FULL
    Workload(options.photos).queries()  # A wrong folder should not wait for the exports.
    print(_machine(), f"Rounds: {effort.rounds}, with {timing.CLIENTS} clients.", end="\n\n")
    for name in options.only:
        start = time.monotonic()
        for block in SECTIONS[name](options.photos, effort):
            print(block, end="\n\n", flush=True)
        log.info("The section %s took %.0f s", name, time.monotonic() - start)


def _machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("nvidia-pytriton", "openvino", "onnxruntime", "torch", "torchserve", "pillow")
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return f"Measured on {timing.CORES} cores of {next(iter(names), 'a CPU')}, with {versions}."


if __name__ == "__main__":
    try:
        main()
    except PlatewiseError as error:
        sys.exit(f"Error: {error}")
