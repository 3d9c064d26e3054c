"""Rewrites an FP32 ONNX graph in mixed precision, which a strongly typed TensorRT then obeys.

The products with weights, nearly all of the work, run in FP16, and the cheap operators after them
stay in it. What overflows in a transformer or loses too much runs in FP32: attention scores and
their softmax, normalisation, the residual stream, reductions, small last layers, and every
choice of an index. The graph's inputs and outputs keep their types.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper, shape_inference

HALF, FULL = TensorProto.FLOAT16, TensorProto.FLOAT

_PRODUCTS = {"Conv", "Gemm", "MatMul"}
# Operators that stay in FP16 when all that they are given is. A sum of two activations, which is
# a residual connection, is not among them.
_FOLLOWERS = {
    *("Concat", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze"),
    *("Transpose", "Unsqueeze", "Shape", "Gelu", "MaxPool", "Relu", "Sigmoid", "Tanh"),
}
_LARGE_TABLE = 1_000_000
_SMALL_LAYER = 150_000


def halve(path: Path) -> None:
    shape_inference.infer_shapes_path(path)
    model = onnx.load(path)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    declared = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in declared}
    types |= {name: tensor.data_type for name, tensor in weights.items()}
    # TensorRT lets nothing but a cast read a uint8 input.
    pixels = {value.name for value in graph.input if types[value.name] == TensorProto.UINT8}
    outputs = {value.name for value in graph.output}
    producers = {name: node for node in graph.node for name in node.output}
    nodes: list[NodeProto] = []

    def runs_in_half(node: NodeProto) -> bool:
        floats = [name for name in node.input if types.get(name) in (HALF, FULL)]
        computed = [name for name in floats if name not in weights]
        if node.op_type == "Gemm" and node.input[1] in weights:
            # One vector through a small layer costs nothing, and its result is often logits.
            return bool(np.prod(weights[node.input[1]].dims) > _SMALL_LAYER)
        if node.op_type in _PRODUCTS:
            mixes_values = getattr(producers.get(node.input[0]), "op_type", "") == "Softmax"
            return len(computed) < len(floats) or mixes_values
        if node.op_type == "Gather" and node.input[0] in weights:
            return bool(floats) and bool(np.prod(weights[node.input[0]].dims) > _LARGE_TABLE)
        is_bias = node.op_type == "Add" and len(computed) == 1
        is_gate = node.op_type == "Mul" and any(
            producers[name].op_type == "Sigmoid" for name in computed if name in producers
        )
        follows = node.op_type in _FOLLOWERS or is_bias or is_gate
        return follows and bool(computed) and all(types[name] == HALF for name in computed)

    def in_type(name: str, wanted: int) -> str:
        if name not in pixels and (types.get(name) not in (HALF, FULL) or types[name] == wanted):
            return name
        renamed = f"{name}.{'fp16' if wanted == HALF else 'fp32'}"
        if renamed not in types:
            types[renamed] = wanted
            if name in weights:
                limit = np.finfo(np.float16).max
                values = numpy_helper.to_array(weights[name]).clip(-limit, limit)
                weights[renamed] = numpy_helper.from_array(values.astype(np.float16), renamed)
            else:
                nodes.append(helper.make_node("Cast", [name], [renamed], to=wanted))
        return renamed

    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:
            # The tracer stores equal weights once, and names the others this way.
            shared = numpy_helper.to_array(weights[node.input[0]])
            weights[node.output[0]] = numpy_helper.from_array(shared, node.output[0])
            continue
        wanted = HALF if runs_in_half(node) else FULL
        node.input[:] = [in_type(name, wanted) for name in node.input]
        nodes.append(node)
        for index, name in enumerate(node.output):
            if wanted == HALF and types.get(name) == FULL:
                if name in outputs:
                    node.output[index] = f"{name}.fp16"
                    types[node.output[index]] = HALF
                    nodes.append(helper.make_node("Cast", [node.output[index]], [name], to=FULL))
                else:
                    types[name] = HALF

    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in weights.items() if name in used]
    halved = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    versions = {"opset_imports": model.opset_import, "ir_version": model.ir_version}
    onnx.save(helper.make_model(halved, **versions), path)
