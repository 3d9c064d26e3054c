"""`platewise calibrate`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def calibrate(
    camera: Annotated[str, Option(metavar="NAME", help="What requests will call this profile.")],
    out: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The profile to write.")],
    plates: Annotated[
        Path | None,
        Option(
            metavar="LABELS.csv", help="Ten or more rows of photo, mass_g and any other totals."
        ),
    ] = None,
    menu: Annotated[
        Path | None,
        Option(
            metavar="MENU.csv",
            help="Rows of name and calories, and optionally other nutrients, mass_g and photos.",
        ),
    ] = None,
    depth_units: Annotated[
        float | None, Option(metavar="N", help="The depth maps' units in a metre.")
    ] = None,
    focal_px: Annotated[
        float | None, Option(metavar="N", help="The depth sensor's focal length, in its pixels.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="PATH", help="The PlateNet that will serve the profile.")
    ] = None,
) -> None:
    """Fit a profile to your own fixed camera, your menu, or both."""
    if (depth_units is None) != (focal_px is None):
        raise typer.BadParameter("Give --depth-units and --focal-px together.")
    if not (plates or menu or focal_px):
        raise typer.BadParameter("Give --plates, --menu, or --depth-units with --focal-px.")

    from platewise.calibration.eyes import Eyes
    from platewise.calibration.run import Calibration
    from platewise.export.repository import ensure
    from platewise.handlers.runner import Ensemble

    calibration = Calibration(camera, plates, menu, depth_units, focal_px, out)
    ensemble = Ensemble(ensure(checkpoints=[checkpoint] if checkpoint else []))
    for line in calibration.run(Eyes.of(ensemble.folder("analyze_report"), ensemble.call)):
        typer.echo(line)
    typer.echo(f"Wrote {out}. Serve it with `platewise serve --profile {out}`.")
