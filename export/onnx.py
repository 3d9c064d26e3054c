"""PyTorch to ONNX."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from platewise.training.graph import Graph

OPSET = 20  # LayerNormalization and Gelu are single operators, which runtimes keep precise.
_LARGE_TABLE = 10_000_000


def write_onnx(graph: Graph, path: Path) -> Path:
    """Trace a graph, leaving its batch dimension free."""
    torch.backends.mha.set_fastpath_enabled(False)  # ONNX has no such fused operator.
    with torch.no_grad(), warnings.catch_warnings():
        # What the tracer warns of, a value frozen into the graph, the parity check measures.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            graph.module.eval(),
            tuple(graph.inputs.values()),
            path,
            input_names=list(graph.inputs),
            output_names=list(graph.outputs),
            dynamic_axes={name: {0: "batch"} for name in (*graph.inputs, *graph.outputs)},
            opset_version=OPSET,
            dynamo=False,  # Several times quicker, and a first run waits for it.
        )
    return path


def store_quantised_weights(path: Path) -> Path:
    """The tracer leaves weights in FP32 with an operator to quantise them. Apply it once, here."""
    model = onnx.load(path)
    graph = model.graph
    known = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "Identity" and node.input[0] in known:
            known[node.output[0]] = known[node.input[0]]
        elif node.op_type == "QuantizeLinear" and known.keys() >= set(node.input):
            values = {name: numpy_helper.to_array(known[name]) for name in node.input}
            (codes,) = np.asarray(ReferenceEvaluator(node).run(None, values))
            graph.initializer.append(numpy_helper.from_array(codes, node.output[0]))
            graph.node.remove(node)
    onnx.save(model, path)  # The FP32 originals are still in it, and nothing reads them.
    return path


class _ByteEmbedding(nn.Module):
    """An embedding table in one byte a value, of which only the rows looked up are widened."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        scale = torch.maximum(table.amax(1), -table.amin(1)).clamp_min(1e-12)[:, None] / 127
        chunks = zip(table.split(4096), scale.split(4096), strict=True)
        self.codes = nn.Buffer(torch.cat([(t / s).round().to(torch.int8) for t, s in chunks]))
        self.scale = nn.Buffer(scale)

    def forward(self, ids: Tensor) -> Tensor:
        return self.codes[ids.long()].float() * self.scale[ids.long()]


@contextlib.contextmanager
def compact_embeddings(module: nn.Module) -> Iterator[None]:
    """Shrink large vocabularies for a while. SigLIP 2's is 786 MB in FP32."""
    tables = {
        name: table
        for name, table in module.named_modules()
        if isinstance(table, nn.Embedding) and table.weight.numel() > _LARGE_TABLE
    }
    for name, table in tables.items():
        module.set_submodule(name, _ByteEmbedding(table.weight.detach()))
    try:
        yield
    finally:
        for name, table in tables.items():
            module.set_submodule(name, table)
