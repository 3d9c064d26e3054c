"""`pytest -m gpu`: run it inside NVIDIA's Triton container, as docs/export.md describes."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from platewise import Client
from platewise.cli import app
from platewise.export import reference
from platewise.export.samples import rendered_plates
from platewise.query import Query, ask
from platewise.server.launch import BINARY_VARIABLE, Server
from platewise.training.registry import shipped, shipped_ensembles

pytestmark = pytest.mark.gpu


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    pytest.importorskip("tensorrt")
    out = tmp_path_factory.mktemp("gpu") / "repository"
    run("export", "--target", "tensorrt", "--model", "all", "--out", out)
    return out


@pytest.fixture(scope="module")
def gpu_server(engines):
    if not os.environ.get(BINARY_VARIABLE):
        pytest.skip(f"needs {BINARY_VARIABLE}: the embedded Triton has no TensorRT backend")
    with Server(engines) as server:
        yield server


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for index, pixels in enumerate(rendered_plates(8, 480, 640)):
        Image.fromarray(pixels).save(folder / f"{index}.jpg")
    return folder


def test_export_builds_and_checks_an_engine_for_every_graph(engines):
    graphs = list(engines.glob("*/1/model.onnx"))
    assert len(graphs) >= 2 * len(shipped_ensembles())
    assert all(graph.with_name("model.plan").exists() for graph in graphs)


@pytest.mark.parametrize("name", shipped_ensembles())
def test_served_answers_match_pytorch_whatever_the_batch(gpu_server, photos, name):
    def figures(report):
        totals = (report.get("nutrition") or {}).values()
        return [t["value"] for t in totals] or [100 * report["dish"][0]["probability"]]

    queries = [Query(path.read_bytes()) for path in sorted(photos.iterdir())]
    in_pytorch = reference.ensemble(shipped(name))
    expected = [figures(ask(in_pytorch, query)) for query in queries]
    with Client(gpu_server.grpc_url, name) as client, ThreadPoolExecutor(32) as pool:
        served = list(pool.map(lambda query: figures(ask(client, query)), 16 * queries))
    errors = [
        np.abs(np.subtract(ours, theirs)).sum() / np.sum(theirs)
        for ours, theirs in zip(served, 16 * expected, strict=True)
    ]
    assert np.median(errors) < 0.01


def test_a_load_test_sees_no_failure(gpu_server, photos, tmp_path):
    options = ["--shape", "steady", "--users", "32", "--seconds", "20", "--out", tmp_path]
    run("loadtest", photos, "--url", gpu_server.grpc_url, *options)
