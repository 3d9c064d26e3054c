"""Completes the reviewed configs of `model_repository/` for a bundle and the machine to run it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tritonclient.grpc import model_config_pb2 as pb
from tritonclient.utils import np_to_triton_dtype

from platewise.errors import PlatewiseError
from platewise.export.bundle import Bundle, Converted, Device, Port
from platewise.handlers.configs import Config, read_config
from platewise.handlers.step import TICKET

REVIEWED = Path(__file__).resolve().parent.parent / "model_repository"
_GPU_BATCH = 32
_MOST_STREAMS = 4  # Half a full batch.


@dataclass(frozen=True)
class Capacity:
    first_instances: int
    """Processes that decode photos."""
    other_instances: int
    graph_instances: int
    threads: int
    """Of each instance of a heavy graph, on a CPU."""
    in_flight: int
    """Requests that the ensemble may hold at once. One more is refused."""


def capacity(device: Device) -> Capacity:
    if device == "gpu":
        # Fixed, since such an export is rarely made on the machine that serves it.
        return Capacity(8, 4, 2, threads=0, in_flight=512)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    # One pass gains little from more than eight threads, and several passes at once do.
    graphs = max(1, cores // 8)
    return Capacity(max(2, cores // 4), graphs, graphs, cores // graphs, in_flight=64 * graphs)


def complete(
    bundle: Bundle, reviewed: Path = REVIEWED, admission: bool = True
) -> dict[str, Config]:
    """The config of every model of the ensemble, which comes last. No version is pinned yet."""
    ensemble = read_config(reviewed / bundle.ensemble)
    steps = ensemble.ensemble_scheduling.step
    names = dict.fromkeys([*(step.model_name for step in steps), *bundle.graphs])
    configs = {name: read_config(reviewed / name) for name in names}
    if admission:
        admit = _admit(ensemble, configs)
        configs[admit.name] = admit
    sizes = capacity(bundle.device)
    for name, config in configs.items():
        settings = {"ensemble": bundle.ensemble}
        if config.backend == "python":
            count = sizes.first_instances if name == steps[0].model_name else sizes.other_instances
            config.instance_group.add(count=count, kind=pb.ModelInstanceGroup.KIND_CPU)
            settings["max_in_flight"] = str(sizes.in_flight)
        elif name in bundle.graphs:
            always_runs = any(step.model_name == name for step in steps)
            settings |= _describe(config, bundle.graphs[name], bundle.device, sizes, always_runs)
        else:
            raise PlatewiseError(f"The checkpoint has no graph for the step {name}.")
        for key, value in settings.items():
            config.parameters[key].string_value = value
    return configs | {bundle.ensemble: ensemble}


def _admit(ensemble: Config, configs: dict[str, Config]) -> Config:
    """Put a step in front that refuses the excess, as `handlers.admission` describes."""
    steps = ensemble.ensemble_scheduling.step
    # Triton skips a step whose outputs a client did not ask for, and its ticket would be lost.
    if early := {t.name for t in ensemble.output} - set(steps[-1].output_map.values()):
        raise PlatewiseError(f"{min(early)} must come from the last step of {ensemble.name}.")
    ticket = {"name": TICKET, "data_type": pb.TYPE_INT64, "dims": [1]}
    for step in (steps[0], steps[-1]):
        step.input_map[TICKET] = TICKET
        configs[step.model_name].input.add(**ticket)
    configs[steps[-1].model_name].parameters["returns_ticket"].string_value = "true"

    # A step runs only when it is sent something.
    inputs = [tensor for tensor in ensemble.input if not tensor.optional][:1] or ensemble.input
    name = f"{ensemble.name}_admit"
    steps.add(
        model_name=name,
        input_map={tensor.name: tensor.name for tensor in inputs},
        output_map={TICKET: TICKET},
    )
    return pb.ModelConfig(
        name=name,
        backend="python",
        max_batch_size=ensemble.max_batch_size,
        input=inputs,
        output=[ticket],
    )


def pin(config: Config, version: int) -> Config:
    """A copy that loads one version, and whose steps all run at it, so that no answer mixes two."""
    pinned = pb.ModelConfig()
    pinned.CopyFrom(config)
    pinned.version_policy.specific.versions[:] = [version]
    for step in pinned.ensemble_scheduling.step:
        step.model_version = version
    return pinned


def batch_sizes(config: Config) -> list[int]:
    """The batch sizes that an engine is tuned for, each with its optimisation profile."""
    return sorted({1, min(8, config.max_batch_size), config.max_batch_size})


def _describe(
    config: Config, graph: Converted, device: Device, sizes: Capacity, always_runs: bool
) -> dict[str, str]:
    _add(config.input, graph.inputs)
    _add(config.output, graph.outputs)
    group = config.instance_group.add(count=sizes.graph_instances)
    if device == "cpu":
        config.backend, group.kind = "openvino", group.KIND_CPU
        threads = sizes.threads if graph.heavy else max(1, sizes.threads // 4)
        # Several streams hold a second copy of the weights, which only a busy graph earns.
        streams = min(threads, _MOST_STREAMS) if graph.heavy and always_runs else 1
        threading = {"INFERENCE_NUM_THREADS": str(threads), "streams": str(streams)}
        return graph.conversion.settings | threading
    config.platform, group.kind = "tensorrt_plan", group.KIND_GPU
    config.max_batch_size = max(config.max_batch_size, _GPU_BATCH)
    group.profile[:] = map(str, range(len(batch_sizes(config))))
    config.optimization.cuda.graphs = True
    return {}


def _add(tensors: Config, ports: list[Port]) -> None:
    for port in ports:
        dtype = f"TYPE_{np_to_triton_dtype(np.dtype(port.dtype))}"
        tensors.add(name=port.name, data_type=dtype, dims=port.dims)
