"""`platewise engines`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def engines(
    repository: Annotated[
        Path,
        Argument(metavar="DIR", exists=True, file_okay=False, help="An export for TensorRT."),
    ],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Build in a copy here, and only read DIR."),
    ] = None,
) -> None:
    """Build an export's TensorRT engines for this GPU, unless they are up to date."""
    from platewise.export.engines import ensure_engines, installed

    ensure_engines(repository, installed(), out)
    typer.echo(out or repository)
