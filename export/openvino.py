"""ONNX to OpenVINO, at the precision that this processor runs fastest within tolerance."""

from __future__ import annotations

import logging
import math
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from platewise.errors import PlatewiseError
from platewise.export import parity
from platewise.export.bundle import Conversion, Precision
from platewise.handlers.batches import batch_size
from platewise.handlers.openvino import MODEL_FILE, Network, ov

log = logging.getLogger(__name__)

Trace = Callable[[Precision, Path], "Path | None"]
"""Writes the graph as ONNX for a precision, or gives None where it has no such form."""


def reduced_precisions() -> list[Precision]:
    native = ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    wanted: list[Precision] = ["int8", "bf16"]
    return [precision for precision in wanted if precision.upper() in native]


def processor() -> object:
    """What the choice of a precision depends on."""
    return ov.Core().get_property("CPU", "FULL_DEVICE_NAME"), reduced_precisions()


def write_fastest(
    folder: Path, trace: Trace, samples: parity.Samples, rounds: list[list[Precision]]
) -> Conversion:
    """Keep the fastest faithful precision of the first round that has one."""
    problems = []
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        for precisions in rounds:
            passed: dict[Precision, tuple[Conversion, Network]] = {}
            for precision in precisions:
                tried = _convert(Path(scratch, precision), trace, samples, precision)
                if tried is None:
                    problems.append(f"it has no {precision} form")
                    continue
                error = tried[0].error
                verdict = f"{precision} is {error:.2%} from PyTorch"
                log.info("%s: %s", folder.name, verdict)
                if error is not None and error <= parity.TOLERANCE[precision]:
                    passed[precision] = tried
                else:
                    problems.append(f"{verdict}, past {parity.TOLERANCE[precision]:.1%}")
            if passed:
                times = _cpu_ms_each({name: net for name, (_, net) in passed.items()}, samples)
                best = min(times, key=times.__getitem__)
                log.info("%s: keeping %s, at %.1f CPU ms each", folder.name, best, times[best])
                shutil.move(Path(scratch, best), folder)
                return passed[best][0].model_copy(update={"ms_per_item": times[best]})
    raise PlatewiseError(f"Cannot export {folder.name}: {'; '.join(problems)}.")


def _cpu_ms_each(
    networks: dict[Precision, Network], samples: parity.Samples
) -> dict[Precision, float]:
    """In turns and in CPU time, since the choice is kept and the machine may be busy just now."""
    best = dict.fromkeys(networks, math.inf)
    for _ in range(5):
        for precision, network in networks.items():
            start = time.process_time()
            network(samples.inputs)
            best[precision] = min(best[precision], time.process_time() - start)
    return {name: 1000 * seconds / batch_size(samples.inputs) for name, seconds in best.items()}


def _convert(
    folder: Path, trace: Trace, samples: parity.Samples, precision: Precision
) -> tuple[Conversion, Network] | None:
    folder.mkdir()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx = trace(precision, Path(scratch, "model.onnx"))
        if onnx is None:
            return None
        model = ov.Core().read_model(onnx)
        # Compiling would give an output the names of the layers that it absorbs, besides its own.
        own = {*samples.inputs, *samples.outputs}
        for port in (port for node in model.get_ops() for port in node.outputs()):
            port.tensor.set_names(port.names & own)
        ov.save_model(model, folder / MODEL_FILE, compress_to_fp16=precision == "bf16")
        del model
    # Between INT8 layers, too, BF16 is quicker than FP32 where the processor has it.
    in_bf16 = precision == "bf16" or (precision == "int8" and "bf16" in reduced_precisions())
    settings = {"INFERENCE_PRECISION_HINT": "bf16" if in_bf16 else "f32"}
    network = Network(folder, settings, cache=False)
    error = parity.error(network, samples)
    return Conversion(precision=precision, settings=settings, error=error), network
