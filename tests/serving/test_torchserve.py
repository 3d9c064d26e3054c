from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from platewise import Client
from platewise.query import report_of
from tests.serving import toy

pytestmark = pytest.mark.extra


@pytest.fixture(scope="module")
def torchserve(toy_repository, tmp_path_factory):
    from platewise.export.torchserve import write_store
    from platewise.server.torchserve import running

    store = tmp_path_factory.mktemp("store")
    write_store(toy_repository, store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(toy.REVIEWED.parent))
        with running(store) as server:
            yield server


def post(server, **request):
    return urllib3.request(
        "POST", f"{server.url}/predictions/toy", headers=server.headers, **request
    )


def test_a_form_gets_the_report_that_triton_gives(torchserve, toy_server):
    response = post(torchserve, fields={"photo": ("a.png", toy.photo()), "caption": "größe"})
    with Client(toy_server.grpc_url, "toy") as client:
        assert response.json() == report_of(client.infer(toy.request(caption="größe")))


def test_a_bad_photo_fails_alone(torchserve):
    bodies = [toy.photo((red, 0, 0)) if red % 4 else b"not a photo" for red in range(32)]
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda body: post(torchserve, body=body), bodies))
    for red, response in enumerate(responses):
        if red % 4:
            assert response.json()["totals"][0] == pytest.approx(red)
        else:
            assert response.status == 400
            assert "not an image" in response.json()["error"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"weight_g": "heavy"}, "number of grams"), ({"colour": "red"}, "takes no COLOUR")],
)
def test_a_wrong_field_is_named(torchserve, fields, message):
    response = post(torchserve, fields={"photo": ("a.png", toy.photo()), **fields})
    assert (response.status, message in response.json()["error"]) == (400, True)


def test_a_request_without_the_token_is_refused(torchserve):
    response = urllib3.request("POST", f"{torchserve.url}/predictions/toy", body=toy.photo())
    assert response.status >= 400
    assert b"Token Authorization failed" in response.data
