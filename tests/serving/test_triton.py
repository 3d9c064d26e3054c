import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc
import urllib3
from tritonclient.utils import InferenceServerException

from platewise import Client
from platewise.errors import InputError, PlatewiseError
from tests.serving import toy


@pytest.fixture(params=["http_url", "grpc_url"])
def client(request, toy_server):
    with Client(getattr(toy_server, request.param), "toy", retries=0) as client:
        yield client


def test_a_caption_reaches_the_text_model_through_bls(client):
    answer = client.infer(toy.request(caption="abcde"))
    np.testing.assert_allclose(answer["NUTRITION"], [[10, 20, 30, 255, 5]], rtol=1e-5)
    assert json.loads(answer["REPORT"].item())["model"] == {"name": "toy", "version": "1"}


def test_a_request_may_hold_a_batch(client):
    answer = client.infer(toy.batch(*(toy.photo((red, 0, 0)) for red in (1, 2, 3))))
    np.testing.assert_allclose(answer["NUTRITION"][:, 0], [1, 2, 3], rtol=1e-5)


def test_of_many_clients_none_is_refused_and_only_the_bad_ones_fail(client, toy_server):
    def red_of(red):
        try:
            request = toy.request((red, 0, 0)) if red % 4 else toy.batch(b"not a photo")
            return round(float(client.infer(request)["NUTRITION"][0, 0]))
        except InputError:
            return None

    before = toy.counts(toy_server, "toy_backbone")
    with ThreadPoolExecutor(32) as pool:
        reds = list(pool.map(red_of, range(256)))
    assert reds == [red if red % 4 else None for red in range(256)]
    photos, passes = np.subtract(toy.counts(toy_server, "toy_backbone"), before)
    assert photos == 192
    assert passes < photos


def test_a_bug_in_a_step_fails_one_request_and_keeps_its_text_out_of_the_log(client, toy_server):
    with pytest.raises(PlatewiseError, match="KeyError") as caught:
        client.infer(toy.request(caption="crash"))
    assert not isinstance(caught.value, InputError)
    assert client.infer(toy.request())["NUTRITION"].shape == (1, 5)
    output = toy_server.new_output()
    assert "KeyError" in output
    assert "a secret caption" not in output


def test_metrics_count_each_step(client, toy_server):
    client.infer(toy.request())
    assert (
        b'nv_inference_count{model="toy_heads"'
        in urllib3.request("GET", toy_server.metrics_url).data
    )


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "repository/index"),
        ("POST", "repository/models/toy/load"),
        ("GET", "systemsharedmemory/status"),
        ("GET", "logging"),
        ("GET", "trace/setting"),
    ],
)
def test_control_over_http_needs_the_operators_key(toy_server, method, path):
    def status(**headers):
        url = f"{toy_server.http_url}/v2/{path}"
        return urllib3.request(method, url, headers={"Connection": "close", **headers}).status

    assert status() == status(**{"operator-key": "wrong"}) == 403
    assert status(**{"operator-key": toy_server.key}) == 200


@pytest.mark.parametrize(
    "call",
    [
        "get_model_repository_index",
        "get_system_shared_memory_status",
        "get_log_settings",
        "get_trace_settings",
    ],
)
def test_control_over_grpc_needs_the_operators_key(toy_server, call):
    address = toy_server.grpc_url.removeprefix("grpc://")
    with tritonclient.grpc.InferenceServerClient(address) as stock:
        with pytest.raises(InferenceServerException, match="restricted"):
            getattr(stock, call)()
        assert getattr(stock, call)(headers={"triton-grpc-protocol-operator-key": toy_server.key})
