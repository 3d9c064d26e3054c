"""`platewise rollout`"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from platewise.contract import DEFAULT_ENSEMBLE


def rollout(
    repository: Annotated[
        Path,
        Argument(
            metavar="DIR", exists=True, file_okay=False, help="From `platewise export --out`."
        ),
    ],
    model: Annotated[str, Option(metavar="NAME", help="The ensemble.")] = DEFAULT_ENSEMBLE,
    version: Annotated[
        int | None,
        Option(metavar="N", help="An earlier one rolls back.  [default: the last one exported]"),
    ] = None,
    url: Annotated[
        list[str] | None,
        Option(
            metavar="URL",
            help="The HTTP address of each server that reads DIR, to switch it as it runs. Needs "
            "its key in PLATEWISE_OPERATOR_KEY.",
        ),
    ] = None,
) -> None:
    """Make a version of a model live, with no failed or mixed answer."""
    from platewise.handlers.configs import live_version, read_config
    from platewise.server.launch import KEY_VARIABLE
    from platewise.server.rollout import roll_out

    if version is None:
        version = live_version(read_config(repository / model))
    roll_out(repository, model, version, url or [], os.environ.get(KEY_VARIABLE, ""))
    typer.echo(
        f"Version {version} of {model} is live in {', '.join([str(repository), *(url or [])])}."
    )
