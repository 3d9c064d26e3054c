"""FP16 ONNX graphs to TensorRT engines. This needs a GPU and no torch."""

from __future__ import annotations

import importlib
import json
import logging
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platewise.contract import Tensors
from platewise.errors import PlatewiseError
from platewise.export import parity
from platewise.export.bundle import COMPARABLE_FILE, ONNX_FILE, SAMPLES_FILE
from platewise.export.configs import batch_sizes
from platewise.export.versions import FINGERPRINT
from platewise.handlers.batches import Forward
from platewise.handlers.configs import CONFIG, Config, live_version, read_config, read_repository
from platewise.storage import digest, drafting, link_or_copy, replace_text

log = logging.getLogger(__name__)

PLAN_FILE = "model.plan"
RECORD_FILE = "engine.json"
_TIMING_CACHE = ".timing-cache"
_MIRROR = ".mirror-of"


@dataclass(frozen=True)
class Toolchain:
    trt: Any
    """The module `tensorrt`, or `tensorrt_rtx`, which builds without a GPU."""
    gpu: str
    run: Callable[[bytes, Tensors], Tensors]
    """Runs a serialised engine."""

    @property
    def record(self) -> dict[str, str]:
        """An engine loads only where both of these are the same."""
        return {"tensorrt": self.trt.__version__, "gpu": self.gpu}


def installed() -> Toolchain:
    instead = (
        "Export with --no-engines, and run `platewise engines` on the machine that will serve."
    )
    try:
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        gpus = set(subprocess.check_output(query, text=True).splitlines())
    except (OSError, subprocess.CalledProcessError):
        raise PlatewiseError(f"TensorRT engines need an NVIDIA GPU. {instead}") from None
    if len(gpus) != 1:
        raise PlatewiseError(f"An engine suits one model of GPU, and here are {sorted(gpus)}.")
    try:
        return Toolchain(importlib.import_module("tensorrt"), gpus.pop(), _run_on_gpu)
    except ModuleNotFoundError:
        raise PlatewiseError(
            "Install the package `tensorrt` at the version that your Triton has."
        ) from None


def ensure_engines(repository: Path, toolchain: Toolchain, out: Path | None = None) -> None:
    """Build what is missing or was built elsewhere, in `repository` or in its copy `out`."""
    if not any(c.platform == "tensorrt_plan" for c in read_repository(repository).values()):
        raise PlatewiseError(f"{repository} was not exported with --target tensorrt.")
    home = out or repository
    with drafting(home / "engines") as draft:
        if home.resolve() != repository.resolve():
            _mirror(repository, home)
        for onnx in sorted(home.glob(f"[!.]*/*/{ONNX_FILE}")):
            folder = onnx.parent
            if _record(folder) != toolchain.record:
                log.info("Building %s for %s", folder.relative_to(home), toolchain.gpu)
                plan = build(toolchain.trt, onnx, read_config(folder), home / _TIMING_CACHE)
                _verify(folder, plan, toolchain)
                (folder / RECORD_FILE).unlink(missing_ok=True)
                (draft / PLAN_FILE).write_bytes(plan)
                (draft / PLAN_FILE).replace(folder / PLAN_FILE)
                replace_text(folder / RECORD_FILE, json.dumps(toolchain.record))


def check_engines(repository: Path, configs: Mapping[str, Config]) -> None:
    """Say how to rebuild an engine that Triton would refuse with a deserialisation error."""
    rebuild = f"On this machine, run: platewise engines {repository}"
    for name, config in configs.items():
        if config.platform == "tensorrt_plan":
            built = _record(repository / name / str(live_version(config)))
            if built is None:
                raise PlatewiseError(f"{name} has no engine yet. {rebuild}")
            if built != (here := installed().record):
                raise PlatewiseError(
                    f"{name} was built by TensorRT {built['tensorrt']} on {built['gpu']}, and this "
                    f"is TensorRT {here['tensorrt']} on {here['gpu']}. {rebuild}"
                )


def build(trt: Any, onnx: Path, config: Config, timing_cache: Path) -> bytes:
    """The network is strongly typed, so the precision of each layer is that of the ONNX graph."""
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(onnx)):
        errors = "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise PlatewiseError(f"TensorRT cannot read {onnx}: {errors}")

    settings = builder.create_builder_config()
    # Triton gives a batch to the profile whose optimum is nearest. Each takes every size, so that
    # any CUDA graph can be captured on any of them.
    for optimum in batch_sizes(config):
        profile = builder.create_optimization_profile()
        for tensor in config.input:
            shapes = ((batch, *tensor.dims) for batch in (1, optimum, config.max_batch_size))
            profile.set_shape(tensor.name, *shapes)
        settings.add_optimization_profile(profile)
    timings = settings.create_timing_cache(
        timing_cache.read_bytes() if timing_cache.exists() else b""
    )
    if not settings.set_timing_cache(timings, ignore_mismatch=False):
        timings = settings.create_timing_cache(b"")  # It was measured on another GPU.
        settings.set_timing_cache(timings, ignore_mismatch=False)

    plan = builder.build_serialized_network(network, settings)
    if plan is None:
        raise PlatewiseError(f"TensorRT could not build {onnx}. Its log is above.")
    timing_cache.write_bytes(bytes(timings.serialize()))
    return bytes(plan)


def samples_of(folder: Path) -> parity.Samples:
    """PyTorch's answers for a graph, as its export saved them."""
    return parity.Samples.load(folder / SAMPLES_FILE, evaluator(folder / COMPARABLE_FILE))


def evaluator(onnx: Path, operators: list[Any] | None = None) -> Forward:
    """Runs an ONNX graph in NumPy, each value in the type that the graph states."""
    from onnx.reference import ReferenceEvaluator

    graph = ReferenceEvaluator(str(onnx), new_ops=operators)
    return lambda inputs: dict(zip(graph.output_names, graph.run(None, inputs), strict=True))


def _verify(folder: Path, plan: bytes, toolchain: Toolchain) -> None:
    error = parity.error(lambda inputs: toolchain.run(plan, inputs), samples_of(folder))
    if not error <= parity.TOLERANCE["fp16"]:
        raise PlatewiseError(
            f"The engine of {folder.parent.name} is {error:.2%} from PyTorch, past the "
            f"{parity.TOLERANCE['fp16']:.0%} allowed, so it was not kept."
        )


def _run_on_gpu(plan: bytes, inputs: Tensors) -> Tensors:
    from polygraphy.backend.trt import TrtRunner, engine_from_bytes

    with TrtRunner(engine_from_bytes(plan)) as runner:
        return {name: array.copy() for name, array in runner.infer(inputs).items()}


def _record(folder: Path) -> dict[str, str] | None:
    path = folder / RECORD_FILE
    return json.loads(path.read_bytes()) if path.exists() else None


def _mirror(repository: Path, out: Path) -> None:
    """Keep `out`, engines and all, for as long as it is a copy of the same export."""
    parts = [*repository.glob(f"*/*/{FINGERPRINT}"), *repository.glob(f"*/{CONFIG}")]
    identity, marker = digest(*sorted(parts)), out / _MIRROR
    if marker.exists() and marker.read_text() == identity:
        return
    old = [path.parent for path in out.glob(f"*/{CONFIG}")]
    if old and not marker.exists():
        raise PlatewiseError(f"{out} already holds models. Give an empty folder.")
    replace_text(marker, "")
    for model in [*old, *(out / name for name in read_repository(repository))]:
        shutil.rmtree(model, ignore_errors=True)
    for name in read_repository(repository):
        # copytree would also copy a read-only folder's mode, and the engine could not be added.
        for path in (repository / name).rglob("*"):
            if path.is_file():
                target = out / path.relative_to(repository)
                target.parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(path, target)
    replace_text(marker, identity)
