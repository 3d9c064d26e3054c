"""The GPU path, as far as it goes without a GPU."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from platewise.errors import PlatewiseError
from platewise.export import engines, parity
from platewise.export.convert import eager
from platewise.export.fp16 import halve
from platewise.export.onnx import write_onnx
from platewise.handlers.configs import read_config, read_repository
from platewise.handlers.runner import Ensemble
from platewise.training.graph import Graph
from tests.serving import toy
from tests.serving.half_precision import in_true_fp16


class Attention(nn.Module):
    """Its scores and its residual stream both pass 65,504, the largest FP16 value."""

    def __init__(self):
        super().__init__()
        self.project, self.norm = nn.Linear(8, 8), nn.LayerNorm(8)
        self.project.weight.data = 300 * torch.eye(8)

    def forward(self, x):
        y = self.project(x)[:, None]
        mixed = F.scaled_dot_product_attention(y, y, y)[:, 0]
        return (self.norm(1e5 * x + mixed),)


def test_what_would_overflow_stays_in_fp32_and_the_weights_do_not(tmp_path):
    torch.manual_seed(0)
    x = torch.randn(5, 4, 8)
    graph = Graph(Attention(), {"X": x[:2]}, ("Y",))
    samples = parity.Samples({"X": x.numpy()}, eager(graph)({"X": x.numpy()}))
    halve(path := write_onnx(graph, tmp_path / "model.onnx"))

    onnx.checker.check_model(path, full_check=True)
    (matrix,) = (w for w in onnx.load(path).graph.initializer if len(w.dims) == 2)
    assert matrix.data_type == onnx.TensorProto.FLOAT16
    assert parity.error(in_true_fp16(path), samples) < 0.01
    assert not graph.module.half()(x.half())[0].isfinite().all()


def test_the_evaluator_shows_an_overflow(tmp_path):
    graph = Graph(Attention(), {"X": torch.ones(2, 4, 8)}, ("Y",))
    halve(path := write_onnx(graph, tmp_path / "model.onnx"))
    with np.errstate(all="ignore"):
        outputs = in_true_fp16(path)({"X": np.full((1, 4, 8), 300, np.float32)})
    assert not np.isfinite(outputs["Y"]).any()


@pytest.fixture(scope="module")
def gpu_bundle(tmp_path_factory):
    return toy.Toy().bundle(tmp_path_factory.mktemp("toy") / "bundle", "gpu")


@pytest.fixture
def gpu_repository(gpu_bundle, tmp_path):
    toy.export(gpu_bundle, tmp_path / "export")
    return tmp_path / "export"


def test_the_config_asks_for_a_gpu_and_takes_photos_as_bytes(gpu_repository):
    config = read_config(gpu_repository / "toy_backbone")
    (group,) = config.instance_group
    assert (config.platform, config.max_batch_size) == ("tensorrt_plan", 32)
    assert (group.kind, list(group.profile)) == (group.KIND_GPU, ["0", "1", "2"])
    assert config.optimization.cuda.graphs
    assert "TYPE_UINT8" in str(config.input[0])
    with pytest.raises(PlatewiseError, match="exported for a GPU"):
        Ensemble(gpu_repository, "toy")


@pytest.fixture
def toolchain(gpu_repository):
    """TensorRT-RTX builds for real. It cannot run here, so each graph stands in for its engine."""
    import tensorrt_rtx

    graphs = [path / "1/model.onnx" for path in gpu_repository.glob("toy_*")]
    runs = {
        frozenset(port.name for port in onnx.load(path).graph.input): in_true_fp16(path)
        for path in filter(lambda path: path.exists(), graphs)
    }
    return engines.Toolchain(tensorrt_rtx, "GPU A", lambda _, x: runs[frozenset(x)](x))


def plans(repository):
    return {path: path.stat().st_mtime_ns for path in repository.glob("*/*/model.plan")}


@pytest.mark.extra
def test_engines_are_built_once_for_each_gpu_and_each_export(gpu_repository, toolchain, tmp_path):
    out = tmp_path / "engines"
    engines.ensure_engines(gpu_repository, toolchain, out)
    first = plans(out)
    assert (len(first), plans(gpu_repository)) == (3, {})
    engines.ensure_engines(gpu_repository, toolchain, out)
    assert plans(out) == first

    engines.ensure_engines(gpu_repository, replace(toolchain, gpu="GPU B"), out)
    second = plans(out)
    assert all(second[path] > first[path] for path in first)
    assert json.loads((out / "toy_heads/1/engine.json").read_text())["gpu"] == "GPU B"

    # A new image brings another export, whose version is 1 again.
    shutil.rmtree(gpu_repository)
    toy.export(toy.Toy(delay_s=1).bundle(tmp_path / "bundle", "gpu"), gpu_repository)
    engines.ensure_engines(gpu_repository, replace(toolchain, gpu="GPU B"), out)
    assert all(plans(out)[path] > second[path] for path in first)


@pytest.mark.extra
def test_an_engine_that_disagrees_with_pytorch_is_not_kept(gpu_repository, toolchain):
    def drifting(plan, inputs):
        return {name: 1.2 * array for name, array in toolchain.run(plan, inputs).items()}

    with pytest.raises(PlatewiseError, match=r"toy_backbone is .*% from PyTorch"):
        engines.ensure_engines(gpu_repository, replace(toolchain, run=drifting))
    assert plans(gpu_repository) == {}


@pytest.mark.extra
def test_a_missing_or_foreign_engine_says_how_to_rebuild(gpu_repository, toolchain, monkeypatch):
    configs = read_repository(gpu_repository)
    with pytest.raises(PlatewiseError, match=r"no engine yet.*platewise engines"):
        engines.check_engines(gpu_repository, configs)
    engines.ensure_engines(gpu_repository, toolchain)
    monkeypatch.setattr(engines, "installed", lambda: toolchain)
    engines.check_engines(gpu_repository, configs)
    monkeypatch.setattr(engines, "installed", lambda: replace(toolchain, gpu="GPU B"))
    with pytest.raises(PlatewiseError, match=r"GPU A, and this is .* GPU B.*platewise engines"):
        engines.check_engines(gpu_repository, configs)
