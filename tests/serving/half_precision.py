"""Runs an ONNX graph with true FP16 values, which ONNX Runtime on a CPU would widen.

ONNX's reference evaluator keeps every value in its declared type, but NumPy multiplies FP16
matrices very slowly. These operators do as a tensor core does: they sum in FP32 and round once.
"""

import numpy as np
import torch
import torch.nn.functional as F
from onnx.reference.op_run import OpRun

from platewise.export.engines import evaluator


def wide(array):
    return None if array is None else torch.tensor(np.ascontiguousarray(array)).float()


def rounded(tensor, like):
    return (tensor.to(getattr(torch, like.dtype.name)).numpy(),)


class MatMul(OpRun):
    def _run(self, a, b):
        assert a.dtype == b.dtype
        return rounded(wide(a) @ wide(b), a)


class Conv(OpRun):
    def _run(self, x, weight, bias=None, *, pads, strides, dilations, group, **shape):
        top, left, bottom, right = pads or (0, 0, 0, 0)
        padded = F.pad(wide(x), (left, right, top, bottom))
        return rounded(F.conv2d(padded, wide(weight), wide(bias), strides, 0, dilations, group), x)


class Gelu(OpRun):
    def _run(self, x, approximate="none"):
        return rounded(F.gelu(wide(x), approximate=approximate), x)


class Sigmoid(OpRun):
    def _run(self, x):
        return rounded(wide(x).sigmoid(), x)


def in_true_fp16(onnx):
    return evaluator(onnx, [MatMul, Conv, Gelu, Sigmoid])
