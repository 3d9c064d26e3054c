"""The export of the shipped `analyze`, through a real Triton."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from PIL import Image
from tritonclient.utils import InferenceServerException

from platewise import Client
from platewise.errors import InputError
from platewise.export import reference
from platewise.export.repository import ensure
from platewise.export.samples import rendered_plates
from platewise.query import Query, report_of
from platewise.training.registry import shipped


def jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG")
    return file.getvalue()


def stock_infer(protocol, url, photos):
    photo = protocol.InferInput("PHOTO", [len(photos), 1], "BYTES")
    photo.set_data_from_numpy(np.array(photos, dtype=object)[:, None])
    with protocol.InferenceServerClient(url.partition("://")[2]) as client:
        return client.infer("analyze", [photo])


def test_a_stock_client_gets_the_same_answers_over_http_and_grpc(server):
    photos = list(map(jpeg, rendered_plates(2, 300, 400)))
    over_http = stock_infer(tritonclient.http, server.http_url, photos)
    over_grpc = stock_infer(tritonclient.grpc, server.grpc_url, photos)
    assert over_http.as_numpy("NUTRITION").shape == (2, 5)
    assert over_http.as_numpy("REPORT").tolist() == over_grpc.as_numpy("REPORT").tolist()
    report = json.loads(over_http.as_numpy("REPORT")[0, 0])
    assert report["model"] == {"name": "analyze", "version": "1"}


def test_a_stock_client_is_told_why_a_file_was_refused(server):
    for protocol, url, status in (
        (tritonclient.http, server.http_url, "400"),
        (tritonclient.grpc, server.grpc_url, "StatusCode.INVALID_ARGUMENT"),
    ):
        with pytest.raises(InferenceServerException, match="not an image") as caught:
            stock_infer(protocol, url, [b"a shopping list"])
        assert caught.value.status() == status


def test_served_answers_are_close_to_pytorchs(server, data):
    folders = sorted((data / "nutrition5k/imagery/realsense_overhead").iterdir())[:6]
    photos = [next(folder.glob("rgb.*")).read_bytes() for folder in folders]
    queries = [Query(photo, camera="nutrition5k-overhead").tensors() for photo in photos]
    with Client(server.grpc_url) as client:
        served, expected = (
            np.concatenate([backend.infer(query)["NUTRITION"] for query in queries])
            for backend in (client, reference.ensemble(shipped("analyze")))
        )
    assert (np.abs(served - expected).sum(0) / expected.sum(0)).mean() < 0.06


def test_an_unchanged_export_is_reused_without_torch(repository):
    script = """
import sys
from platewise.export.repository import ensure
print(ensure(), "torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == f"{repository} False\n"


def test_a_wrong_name_or_checkpoint_is_explained(tmp_path):
    with pytest.raises(InputError, match="no model 'analyse'"):
        ensure(["analyse"])
    with pytest.raises(InputError, match="no checkpoint"):
        ensure(checkpoints=[tmp_path])


@pytest.mark.extra
def test_torchserve_gives_tritons_report(server, repository, meals, tmp_path):
    import urllib3

    from platewise.export.torchserve import write_store
    from platewise.server.torchserve import running

    write_store(repository, tmp_path)
    form = {"caption": "lunch", "ingredients": "white rice 150 g, egg", "weight_g": "300"}
    with running(tmp_path) as torchserve, Client(server.grpc_url) as client:
        for photo in meals[:2]:
            response = urllib3.request(
                "POST",
                f"{torchserve.url}/predictions/analyze",
                fields={"photo": ("lunch.jpg", photo), **form},
                headers=torchserve.headers,
            )
            query = Query(photo, **form | {"weight_g": 300})
            assert response.json() == report_of(client.infer(query.tensors()))
