"""The check against PyTorch fails for the ways in which a conversion really breaks."""

import itertools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from platewise.errors import PlatewiseError
from platewise.export import onnx, openvino, parity
from platewise.export.bundle import Bundle
from platewise.export.convert import convert
from platewise.training.graph import Graph
from platewise.training.ranges import record_ranges

RANDOM = np.random.default_rng(0).standard_normal((5, 6, 16)).astype(np.float32)


@dataclass
class Lone:
    graph: Graph
    ensemble = "lone"

    def graphs(self):
        return {"lone_backbone": self.graph}

    def assets(self):
        return {}


class Wrapped(nn.Sequential):
    def forward(self, x):
        return (super().forward(x),)


def converted(graph, folder, precision=None):
    convert(Lone(graph), folder / "bundle", precision=precision)
    return Bundle.read(folder / "bundle").graphs["lone_backbone"].conversion


def mlp(range_scale):
    torch.manual_seed(0)
    module, x = Wrapped(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16)), torch.tensor(RANDOM)
    ranges = {name: r * range_scale for name, r in record_ranges(module, [(x,)]).items()}
    return Graph(module, {"X": x[:2]}, ("Y",), heavy=True, ranges=ranges)


@pytest.mark.parametrize(
    "broken",
    [
        lambda x: 2 * x,
        lambda x: 0 * x,
        lambda x: x[..., ::-1],
        lambda x: x[:, ::-1],
        lambda x: x[:, :3],
        lambda x: np.repeat(x[:1], len(x), axis=0),
        lambda x: np.where(x == RANDOM.max(), np.nan, x),
        lambda x: x * np.float32([1, 1, 1, 1, 0, 0])[:, None],
    ],
    ids=["scale", "zeros", "channels", "tokens", "shape", "batch", "one NaN", "a third missing"],
)
def test_a_broken_graph_is_past_every_tolerance(broken):
    samples = parity.Samples({"X": RANDOM}, {"Y": RANDOM})
    assert parity.error(lambda t: {"Y": t["X"]}, samples) == 0
    assert parity.error(lambda t: {"Y": broken(t["X"])}, samples) > max(parity.TOLERANCE.values())


def test_int8_is_kept_with_true_ranges_and_refused_with_false_ones(tmp_path):
    assert converted(mlp(1), tmp_path / "true", "int8").error < 0.05
    with pytest.raises(PlatewiseError, match=r"int8 is .* from PyTorch, past"):
        converted(mlp(0.01), tmp_path / "false", "int8")
    assert converted(mlp(0.01), tmp_path / "free").precision != "int8"


def test_a_processor_with_no_reduced_precision_gets_fp32(tmp_path, monkeypatch):
    monkeypatch.setattr("platewise.export.convert.reduced_precisions", list)
    assert converted(mlp(1), tmp_path).precision == "fp32"


@pytest.mark.parametrize(("times", "winner"), [([1, 2], "int8"), ([2, 1], "fp32")])
def test_the_faster_precision_wins(tmp_path, monkeypatch, times, winner):
    clock = itertools.cycle([0, times[0], 0, times[1]])  # Read before and after each one's turn.
    monkeypatch.setattr("platewise.export.convert.reduced_precisions", lambda: ["int8", "fp32"])
    monkeypatch.setattr(openvino, "time", SimpleNamespace(process_time=lambda: next(clock)))
    assert converted(mlp(1), tmp_path).precision == winner


def test_a_batch_size_frozen_by_tracing_is_refused(tmp_path):
    class Frozen(nn.Module):
        def forward(self, x):
            return (x * len(x),)

    with pytest.raises(PlatewiseError, match="Cannot export lone_backbone"):
        converted(Graph(Frozen(), {"X": torch.ones(2, 3)}, ("Y",)), tmp_path)


def test_outputs_keep_their_names_when_a_cast_is_elided(tmp_path):
    class Casting(nn.Module):
        def forward(self, x):
            return x.softmax(1).float(), x.argmax(1, keepdim=True).int()

    graph = Graph(Casting(), {"X": torch.eye(2, 3)}, ("SHARES", "TOP"))
    assert converted(graph, tmp_path).error < 1e-5


def test_a_large_vocabulary_shrinks_only_while_it_is_exported(monkeypatch):
    monkeypatch.setattr(onnx, "_LARGE_TABLE", 100)
    module, ids = Wrapped(nn.Embedding.from_pretrained(torch.tensor(RANDOM).flatten(0, 1))), [3, 29]
    with onnx.compact_embeddings(module):
        assert module[0].codes.dtype == torch.int8
        (rows,) = module(torch.tensor(ids))
    np.testing.assert_allclose(rows, RANDOM.reshape(30, 16)[ids], atol=0.02)
    assert isinstance(module[0], nn.Embedding)
