"""An ensemble whose networks run in PyTorch at FP32: what every export is measured against."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from platewise.export import versions
from platewise.export.bundle import Bundle, Conversion, Converted
from platewise.export.configs import REVIEWED
from platewise.export.convert import eager, write_assets
from platewise.handlers.runner import Ensemble
from platewise.training.checkpoint import load_model
from platewise.training.graph import Servable


def ensemble(checkpoint: Path, profiles: Sequence[Path] = ()) -> Ensemble:
    return of_model(load_model(checkpoint), profiles)


def of_model(model: Servable, profiles: Sequence[Path] = (), reviewed: Path = REVIEWED) -> Ensemble:
    graphs = model.graphs()
    scratch = Path(tempfile.mkdtemp(prefix="platewise-"))
    bundle, repository = scratch / "bundle", scratch / "repository"
    try:
        for name in graphs:
            (bundle / "graphs" / name).mkdir(parents=True)
        write_assets(model, bundle)
        unconverted = Converted(
            inputs=[], outputs=[], heavy=False, conversion=Conversion(precision="fp32")
        )
        Bundle(
            ensemble=model.ensemble,
            device="cpu",
            graphs=dict.fromkeys(graphs, unconverted),
        ).write(bundle)
        versions.add(bundle, repository, profiles, reviewed)
        result = Ensemble(repository, model.ensemble, {n: eager(g) for n, g in graphs.items()})
    except BaseException:
        shutil.rmtree(scratch)
        raise
    weakref.finalize(result, shutil.rmtree, scratch, ignore_errors=True)
    return result
