"""A trained model to a bundle. This is the only stage of an export that needs torch."""

from __future__ import annotations

import contextlib
import inspect
import logging
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from platewise.contract import Tensors
from platewise.export.bundle import (
    COMPARABLE_FILE,
    ONNX_FILE,
    SAMPLES_FILE,
    Bundle,
    Conversion,
    Converted,
    Device,
    Port,
    Precision,
)
from platewise.export.fp16 import halve
from platewise.export.int8 import quantised
from platewise.export.onnx import compact_embeddings, store_quantised_weights, write_onnx
from platewise.export.openvino import reduced_precisions, write_fastest
from platewise.export.parity import Samples
from platewise.export.samples import rendered_plates
from platewise.handlers.batches import Forward
from platewise.training.graph import Graph, Servable

log = logging.getLogger(__name__)

_SAMPLES = 5


def convert(
    model: Servable, folder: Path, device: Device = "cpu", precision: Precision | None = None
) -> None:
    """Write a bundle. `precision` fixes that of the heavy graphs on a CPU."""
    graphs, converted = model.graphs(), {}
    (folder / "graphs").mkdir(parents=True)
    for name, graph, samples in _sampled(graphs):
        log.info("Converting %s", name)
        out = folder / "graphs" / name
        if device == "gpu":
            conversion = _for_gpu(graph, samples, out)
        else:
            conversion = _for_cpu(graph, samples, out, precision)
        converted[name] = Converted(
            inputs=ports(samples.inputs),
            outputs=ports(samples.outputs),
            heavy=graph.heavy,
            conversion=conversion,
        )
    write_assets(model, folder)
    sources = _sources(model, graphs)
    Bundle(ensemble=model.ensemble, device=device, sources=sources, graphs=converted).write(folder)


def write_assets(model: Servable, folder: Path) -> None:
    (folder / "assets").mkdir()
    for name, data in model.assets().items():
        path = folder / "assets" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def _sources(model: Servable, graphs: dict[str, Graph]) -> list[str]:
    """The files of Platewise that define the model's parts, and those that they import."""
    layers = (layer for graph in graphs.values() for layer in graph.module.modules())
    todo: list[object] = [type(model), *{type(layer) for layer in layers}]
    found = set()
    while todo:
        thing = todo.pop()
        name = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None)
        if isinstance(name, str) and name.startswith("platewise.") and name not in found:
            found.add(name)
            todo += vars(sys.modules[name]).values()
    paths = (name.removeprefix("platewise.").replace(".", "/") + ".py" for name in found)
    return sorted(paths)


def eager(graph: Graph) -> Forward:
    """The graph as PyTorch runs it, in FP32."""
    graph.module.eval()

    @torch.no_grad()
    def forward(inputs: Tensors) -> Tensors:
        outputs = graph.module(*(torch.tensor(inputs[name]) for name in graph.inputs))
        return {name: t.numpy() for name, t in zip(graph.outputs, outputs, strict=True)}

    return forward


def _sampled(graphs: dict[str, Graph]) -> Iterator[tuple[str, Graph, Samples]]:
    """Give each graph photos, or what earlier graphs made of them, or else its own example."""
    made: Tensors = {}
    for name, graph in graphs.items():
        inputs = {}
        for port, example in graph.inputs.items():
            if port in made:
                inputs[port] = made[port]
            elif example.dtype == torch.uint8 and example.ndim == 4 and example.shape[3] == 3:
                height, width = example.shape[1:3]
                inputs[port] = rendered_plates(_SAMPLES, height, width)
            else:
                inputs[port] = example.detach().numpy()[np.arange(_SAMPLES) % len(example)]
        outputs = eager(graph)(inputs)
        made |= outputs
        yield name, graph, Samples(inputs, outputs, eager(_comparison(graph, outputs)))


class _Comparable(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.function = graph.comparable

    def forward(self, *outputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(tensor.clone() for tensor in self.function(outputs))


def _comparison(graph: Graph, outputs: Tensors) -> Graph:
    """`graph.comparable` as a graph, so that a machine without torch can run it too."""
    module = _Comparable(graph)
    inputs = {name: torch.tensor(array[:2]) for name, array in outputs.items()}
    count = len(module(*inputs.values()))
    return Graph(module, inputs, tuple(f"compared_{index}" for index in range(count)))


def _for_cpu(
    graph: Graph, samples: Samples, folder: Path, precision: Precision | None
) -> Conversion:
    def trace(precision: Precision, path: Path) -> Path | None:
        if precision == "int8" and not graph.ranges:
            return None
        module = graph.module
        if precision == "int8":
            module = quantised(module, graph.ranges, graph.steady)
        with contextlib.nullcontext() if precision == "fp32" else compact_embeddings(module):
            write_onnx(replace(graph, module=module), path)
        return store_quantised_weights(path) if precision == "int8" else path

    rounds: list[list[Precision]] = [["fp32"]]
    if graph.heavy:
        rounds = [[precision]] if precision else [reduced_precisions(), ["fp32"]]
    elif graph.bears_bf16 and precision != "fp32" and "bf16" in reduced_precisions():
        rounds = [["bf16"], ["fp32"]]
    return write_fastest(folder, trace, samples, rounds)


def _for_gpu(graph: Graph, samples: Samples, folder: Path) -> Conversion:
    folder.mkdir()
    halve(write_onnx(graph, folder / ONNX_FILE))
    write_onnx(_comparison(graph, samples.outputs), folder / COMPARABLE_FILE)
    samples.save(folder / SAMPLES_FILE)
    return Conversion(precision="fp16")


def ports(tensors: Tensors) -> list[Port]:
    return [Port(name=n, dtype=t.dtype.name, dims=t.shape[1:]) for n, t in tensors.items()]
