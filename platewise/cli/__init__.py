"""The `platewise` command. A subcommand imports what is slow only once it runs."""

from __future__ import annotations

import errno
import io
import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from platewise.cli import (
    analyze,
    calibrate,
    engines,
    evaluate,
    export,
    loadtest,
    rollout,
    serve,
    train,
)
from platewise.errors import PlatewiseError

# The extra that brings each command's dependencies.
EXTRAS = {
    "analyze": "export",
    "serve": "serve",
    "export": "export",
    "calibrate": "export",
    "train": "train",
    "evaluate": "train",
    "loadtest": "loadtest",
    "engines": "tensorrt",
    "rollout": "serve",
}


class _Commands(TyperGroup):
    """Ends with one line, and no traceback, on an error that the user can put right."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except PlatewiseError as error:
            message = str(error)
        except ModuleNotFoundError as error:
            message = (
                f"This needs the package {error.name}. "
                f"In the checkout, run: pip install '.[{EXTRAS[ctx.invoked_subcommand]}]'"
            )
        except OSError as error:
            if error.filename is None and error.errno != errno.ENOSPC:
                raise
            message = f"{error.filename or 'Cannot write'}: {error.strerror}."
        typer.echo(f"{typer.style('Error:', fg='red', bold=True)} {message}", err=True)
        raise typer.Exit(1)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"platewise {version('platewise')}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn a photo of a meal into its dish, ingredients, calories and macronutrients."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A food's name may not fit the locale.
    logger = logging.getLogger("platewise")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler()]
    logger.propagate = False


# One line for each command, in the order of the help.
app.command()(serve.serve)
app.command()(analyze.analyze)
app.command()(calibrate.calibrate)
app.command()(export.export)
app.command()(engines.engines)
app.command()(rollout.rollout)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(loadtest.loadtest)
