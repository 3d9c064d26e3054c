"""The `tritonserver` in NVIDIA's `nvidia-pytriton` wheel, made runnable outside a container.

`python -m platewise.server.wheel ARGUMENTS` becomes that server.
"""

from __future__ import annotations

import importlib.metadata
import os
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from platewise.errors import PlatewiseError
from platewise.server.platform_check import numbers, obstacle
from platewise.storage import CACHE, digest, write_once

STUB = "triton_python_backend_stub"
_OPENVINO = b"from platewise.handlers.triton import OpenVinoBackend as TritonPythonModel\n"
# A step works on one photo at a time, and its libraries' idle threads would spin on the cores
# that the backbone needs.
SINGLE_THREADED = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


def check_platform() -> None:
    """Name the reason why the wheel's Triton cannot work here, if there is one."""
    if problem := obstacle():
        raise PlatewiseError(problem)
    if numbers(numpy := importlib.metadata.version("numpy")) >= (2, 0):
        raise PlatewiseError(
            f"The embedded Triton silently corrupts tensors under NumPy 2, and this is {numpy}. "
            "Run: pip install 'numpy<2'"
        )


def command(backends: Mapping[str, Path] | None = None) -> list[str]:
    """The binary and its backends. `backends` adds Python-based ones, each from its `model.py`."""
    check_platform()
    home = _site() / "pytriton/tritonserver"
    scripts = {"openvino": _OPENVINO} | {n: p.read_bytes() for n, p in (backends or {}).items()}
    stubs = home / "python_backend_stubs" / sysconfig.get_python_version()

    def fill(folder: Path) -> None:
        # Triton refuses a stub that is a link, so it is copied.
        shutil.copytree(home / "backends/python", folder / "python")
        shutil.copy(stubs / STUB, folder / "python")
        for name, script in scripts.items():
            (folder / name).mkdir()
            (folder / name / "model.py").write_bytes(script)

    folder = write_once(CACHE / "backends" / digest(stubs / STUB, sorted(scripts.items())), fill)
    return [str(home / "bin/tritonserver"), f"--backend-directory={folder}"]


def environment() -> dict[str, str]:
    """Lets the Python backend find this interpreter and its packages."""

    def first_on(variable: str, *folders: object) -> str:
        return os.pathsep.join(map(str, filter(None, [*folders, os.environ.get(variable)])))

    libraries = sysconfig.get_config_var("LIBDIR"), _site() / "nvidia_pytriton.libs"
    return {
        **SINGLE_THREADED,
        **os.environ,
        "PATH": first_on("PATH", Path(sys.executable).parent),
        "LD_LIBRARY_PATH": first_on("LD_LIBRARY_PATH", *libraries),
    }


def _site() -> Path:
    return Path(str(importlib.metadata.distribution("nvidia-pytriton").locate_file("")))


if __name__ == "__main__":
    try:
        arguments = [*command(), *sys.argv[1:]]
    except PlatewiseError as error:
        sys.exit(f"Error: {error}")
    os.execve(arguments[0], arguments, environment())
