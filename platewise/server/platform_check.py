"""Whether this Python and this system can run the embedded Triton.

`make` runs this file before anything is installed, on whichever Python it finds. So it uses the
standard library alone, and no recent syntax.
"""

import platform
import sys
import sysconfig
from pathlib import Path

_INSTEAD = (
    " Elsewhere, `pip install '.[export]'` gives `platewise analyze`, which needs no server,"
    " and deploy/ has a container."
)


def obstacle() -> str:
    """What stands in the way, or nothing."""
    if platform.system() != "Linux" or platform.machine() not in ("x86_64", "aarch64"):
        found = f"{platform.system()} on {platform.machine()}"
        return f"The embedded Triton needs Linux on x86-64 or Arm64, not {found}.{_INSTEAD}"
    python = platform.python_version()
    if numbers(python) not in ((3, 11), (3, 12)):
        return (
            f"The embedded Triton needs NumPy 1, and so Python 3.11 or 3.12, not {python}. "
            "Name one: make PYTHON=/path/to/python3.12"
        )
    library, version = platform.libc_ver()
    if library != "glibc" or numbers(version) < (2, 35):
        found = f"{library} {version}".strip() or "another C library"
        return f"The embedded Triton needs glibc 2.35 or later, not {found}.{_INSTEAD}"
    soname = f"libpython{sysconfig.get_python_version()}.so.1.0"
    if not Path(sysconfig.get_config_var("LIBDIR"), soname).exists():
        return (
            f"The embedded Triton needs {soname}, which this Python lacks. Install your system's "
            "libpython package, or use a Python that was built with --enable-shared."
        )
    return ""


def numbers(version: str) -> "tuple[int, ...]":
    return tuple(int(part) for part in version.split(".")[:2])


if __name__ == "__main__":
    sys.exit(obstacle() or None)
