"""Checkpoints to a complete Triton model repository, doing only the work that is not yet done."""

from __future__ import annotations

import importlib.metadata
import logging
from collections.abc import Sequence
from pathlib import Path

from platewise.contract import DEFAULT_ENSEMBLE
from platewise.errors import InputError
from platewise.export import versions
from platewise.export.bundle import Bundle, Device, Precision
from platewise.export.configs import complete
from platewise.export.openvino import processor
from platewise.storage import CACHE, digest, drafting, write_once
from platewise.training.registry import shipped, shipped_ensembles

log = logging.getLogger(__name__)

_BUNDLES = CACHE / "bundles"
_EXPORT = Path(__file__).parent
_CONVERTERS = {"cpu": ("int8", "openvino", "parity"), "gpu": ("fp16",)}


def ensure(
    models: Sequence[str] = (),
    checkpoints: Sequence[Path] = (),
    profiles: Sequence[Path] = (),
    *,
    out: Path | None = None,
    device: Device = "cpu",
    precision: Precision | None = None,
) -> Path:
    """The repository of these models. When it is up to date, torch is not even imported.

    A checkpoint takes the place of the shipped weights of its ensemble. In `out`, what has changed
    becomes a new version. Without `out`, each distinct export has its own folder in the cache.
    """
    versions.by_camera(profiles)  # A mistake in one should not wait for the conversion.
    bundles = bundles_for(models, checkpoints, device, precision)

    def fill(repository: Path) -> None:
        for bundle in bundles:
            versions.add(bundle, repository, profiles)

    if out:
        fill(out)
        return out
    manifests = map(Bundle.read, bundles)
    name = digest(sorted(versions.fingerprint(m, complete(m), profiles) for m in manifests))
    return write_once(CACHE / "repositories" / name, fill)


def bundles_for(
    models: Sequence[str],
    checkpoints: Sequence[Path],
    device: Device = "cpu",
    precision: Precision | None = None,
) -> list[Path]:
    bundles: dict[str, Path] = {}
    for checkpoint in checkpoints:
        bundle = _converted(checkpoint, device, precision)
        ensemble = Bundle.read(bundle).ensemble
        if bundles.setdefault(ensemble, bundle) != bundle:
            raise InputError(f"Two of the checkpoints are for {ensemble}. Export one at a time.")
    names = [name for m in models for name in (shipped_ensembles() if m == "all" else [m])]
    if not models and not checkpoints:
        names = [DEFAULT_ENSEMBLE]
    weights = {name: shipped(name) for name in names if name not in bundles}
    return [*bundles.values(), *(_converted(w, device, precision) for w in weights.values())]


def _converted(checkpoint: Path, device: Device, precision: Precision | None) -> Path:
    """The cached bundle of a checkpoint, named for everything that went into it."""
    checkpoint = checkpoint / "model.safetensors" if checkpoint.is_dir() else checkpoint
    if not checkpoint.is_file():
        raise InputError(f"There is no checkpoint at {checkpoint}.")
    stem = digest(
        checkpoint,
        device,
        precision,
        processor() if device == "cpu" else None,
        [importlib.metadata.version(name) for name in ("platewise", "torch", "openvino")],
        *(
            _EXPORT / f"{module}.py"
            for module in ("bundle", "convert", "onnx", *_CONVERTERS[device])
        ),
    )

    def name(bundle: Path) -> str:
        sources = (_EXPORT.parent / source for source in Bundle.read(bundle).sources)
        return f"{stem}-{digest(*filter(Path.is_file, sources))}"

    def cached() -> Path | None:
        return next((b for b in _BUNDLES.glob(f"{stem}-*") if b.name == name(b)), None)

    if found := cached():
        return found
    with drafting(_BUNDLES / stem) as draft:
        if found := cached():  # Another process has just made it.
            return found
        log.info("Exporting %s. This is done once, and may download a backbone.", checkpoint.name)
        from platewise.export.convert import convert
        from platewise.training.checkpoint import load_model

        convert(load_model(checkpoint), draft, device, precision)
        return draft.rename(_BUNDLES / name(draft))
