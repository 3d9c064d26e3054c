"""Every ensemble's export for TensorRT, checked as far as a machine without a GPU allows."""

import shutil

import numpy as np
import pytest
from google.protobuf import text_format

from platewise import Client
from platewise.contract import ENSEMBLES
from platewise.export import engines, parity, reference
from platewise.export.bundle import ONNX_FILE
from platewise.export.repository import ensure
from platewise.handlers.configs import CONFIG, read_repository
from platewise.handlers.runner import Ensemble
from platewise.query import Query, report_of
from platewise.server.launch import Server
from platewise.training.registry import shipped
from tests.serving import toy
from tests.serving.half_precision import in_true_fp16
from tests.training.conftest import backbones, plates, recipe, tiny, trained  # noqa: F401

pytestmark = pytest.mark.extra

STAND_IN = """
import json
import numpy as np
import triton_python_backend_utils as pb

class TritonPythonModel:
    def initialize(self, args):
        self.outputs = json.loads(args["model_config"])["output"]

    def execute(self, requests):
        return [pb.InferenceResponse([self.ones(t) for t in self.outputs]) for _ in requests]

    def ones(self, tensor):
        dtype = pb.triton_string_to_numpy(tensor["data_type"])
        return pb.Tensor(tensor["name"], np.ones((1, *map(int, tensor["dims"])), dtype))
"""


class Export:
    def __init__(self, name, checkpoint):
        self.name, self.checkpoint = name, checkpoint
        self.repository = ensure(checkpoints=[checkpoint], device="gpu")
        self.configs = read_repository(self.repository)
        self.graphs = {p.parts[-3]: p for p in self.repository.glob(f"*/1/{ONNX_FILE}")}
        assert {f"{name}_backbone", f"{name}_heads"} <= self.graphs.keys()


@pytest.fixture(scope="module", params=ENSEMBLES)
def export(request):
    if request.param == "rdinet":  # It ships no weights, so a tiny one is trained.
        return Export("rdinet", request.getfixturevalue("trained")("rdinet"))
    return Export(request.param, shipped(request.param))


def query(export, request, photo):
    if export.name == "rdinet":
        depth = (request.getfixturevalue("plates") / "0_depth.png").read_bytes()
        return Query(photo, ingredients="pea", depth=depth)
    return Query(photo, caption="my lunch" if f"{export.name}_text" in export.graphs else None)


def figures(outputs):
    """The five totals, or the classifier's confidence in percent."""
    if "NUTRITION" in outputs:
        return outputs["NUTRITION"]
    return np.array([100 * report_of(outputs)["dish"][0]["probability"]])


def test_tensorrt_builds_every_graph(export, tmp_path):
    import tensorrt_rtx

    for name, onnx in export.graphs.items():
        plan = engines.build(tensorrt_rtx, onnx, export.configs[name], tmp_path / "timings")
        assert len(plan) > onnx.stat().st_size / 2  # It holds the weights.


def test_true_fp16_passes_the_check_that_an_engine_must(export):
    for name, onnx in export.graphs.items():
        error = parity.error(in_true_fp16(onnx), engines.samples_of(onnx.parent))
        assert error <= parity.TOLERANCE["fp16"], name


def test_true_fp16_stays_within_one_percent_on_real_photos(export, meals, request):
    def finite(forward):
        def checked(inputs):
            outputs = forward(inputs)
            assert all(np.isfinite(array).all() for array in outputs.values())
            return outputs

        return checked

    halves = {name: finite(in_true_fp16(onnx)) for name, onnx in export.graphs.items()}
    backends = (
        Ensemble(export.repository, export.name, halves),
        reference.ensemble(export.checkpoint),
    )
    errors = []
    for photo in meals:
        half, full = (figures(b.infer(query(export, request, photo).tensors())) for b in backends)
        errors.append(np.max(np.abs(half - full) / np.maximum(full, 1)))
    assert max(errors) < 0.01, errors


def test_triton_accepts_the_configs(export, tmp_path, request, monkeypatch):
    """A stand-in takes TensorRT's place, and the CPU the GPU's. All else is as exported."""
    monkeypatch.setattr("platewise.server.launch.check_engines", lambda *arguments: None)
    repository = tmp_path / "repository"
    shutil.copytree(export.repository, repository, ignore=shutil.ignore_patterns("*.onnx"))
    for name, config in read_repository(repository).items():
        for group in config.instance_group:
            group.kind, group.count = group.KIND_CPU, 1
        (repository / name / CONFIG).write_text(text_format.MessageToString(config))
    (tmp_path / "model.py").write_text(STAND_IN)

    with (
        Server(repository, backends={"tensorrt": tmp_path / "model.py"}) as server,
        Client(server.grpc_url, export.name) as client,
    ):
        assert client.infer(query(export, request, toy.photo()).tensors())["REPORT"].shape == (1, 1)
        assert {toy.counts(server, name) for name in export.graphs} == {(1, 1)}
