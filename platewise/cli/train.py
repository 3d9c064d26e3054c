"""`platewise train`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def train(
    recipe: Annotated[
        str, typer.Argument(help="A TOML file, or a shipped recipe such as rdinet/small.")
    ],
    data: Annotated[Path, typer.Option(help="A data set's folder, or a folder of data sets.")],
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there resumes.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: training.epochs=5."),
    ] = None,
) -> None:
    """Train a model from a recipe."""
    from platewise.training import run
    from platewise.training.recipe import read_recipe

    scores = run.train(read_recipe(recipe, overrides or ()), data, out)
    if scores is not None:
        for name, value in scores.items():
            typer.echo(f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}")
        typer.echo(f"The run is in {out}.")
