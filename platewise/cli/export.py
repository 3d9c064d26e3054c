"""`platewise export`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

Models = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="An ensemble with shipped weights, or all.  [default: analyze]"),
]
Checkpoints = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="Weights of your own, in place of their ensemble's shipped ones."),
]
Profiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A camera or a menu, from `platewise calibrate`."),
]


def export(
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            file_okay=False,
            help="Where to write. In an earlier export, what has changed becomes a new version.  "
            "[default: the cache]",
        ),
    ] = None,
    target: Annotated[
        Literal["cpu", "tensorrt", "torchserve"], Option(help="What will run the models.")
    ] = "cpu",
    model: Models = None,
    checkpoint: Checkpoints = None,
    profile: Profiles = None,
    precision: Annotated[
        Literal["int8", "bf16", "fp32"] | None,
        Option(help="Of the backbones on a CPU.  [default: the fastest within tolerance]"),
    ] = None,
    engines: Annotated[
        bool, Option(help="Build TensorRT's engines now, or leave that to `platewise engines`.")
    ] = True,
) -> None:
    """Write a Triton model repository or TorchServe archives, and print where."""
    if precision and target == "tensorrt":
        raise typer.BadParameter("TensorRT engines are FP16, and --precision is for a CPU.")

    from platewise.export.engines import ensure_engines, installed
    from platewise.export.repository import ensure

    what = model or [], checkpoint or [], profile or []
    if target == "tensorrt":
        toolchain = installed() if engines else None
        out = ensure(*what, out=out, device="gpu")
        if toolchain:
            ensure_engines(out, toolchain)
    elif target == "torchserve":
        from platewise.export.torchserve import write_store

        repository = ensure(*what, precision=precision)
        out = out or repository.parent.with_name("torchserve") / repository.name
        write_store(repository, out)
    else:
        out = ensure(*what, out=out, precision=precision)
    typer.echo(out)
