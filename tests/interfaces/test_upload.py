import base64
import io
import logging
import tempfile

import httpx
import pytest
from PIL import Image

from platewise import PlatewiseError, ServerError, UnavailableError
from platewise.web import create_app, running, upload
from tests.interfaces.canned import FOODS, Canned
from tests.interfaces.scenes import orientation, plate, saved

PHOTO = saved(plate((64, 48)))


@pytest.fixture(scope="module")
def web():
    backend = Canned()
    app = create_app(backend, FOODS, ["ward"])
    with running(app, "127.0.0.1", 0) as url, httpx.Client(base_url=url, trust_env=False) as web:
        web.backend = backend
        yield web


def test_a_form_reaches_the_model_and_the_report_comes_back(web):
    fields = {"caption": "crêpe", "weight_g": "87.5", "camera": "", "ingredients": "test:3"}
    report = web.post("/analyze", files={"photo": PHOTO}, data=fields).json()
    assert report.keys() == {"is_food", "dish", "nutrition", "ingredients", "basis", "model"}
    assert web.backend.requests[-1] == {
        "PHOTO": PHOTO,
        "CAPTION": "crêpe".encode(),
        "INGREDIENTS": b"test:3",
        "WEIGHT_G": 87.5,
    }


def test_maps_and_an_upright_preview_come_on_request(web):
    photo = saved(plate((128, 96)), "HEIC", exif=orientation(6).tobytes())
    answer = web.post("/analyze?maps=true&preview=true", files={"photo": photo}).json()
    assert answer["food_map"][0] == [0] * 7 + [1] * 7
    assert answer["heatmap"]["fat_g"][0] == [1] * 14
    picture = Image.open(io.BytesIO(base64.b64decode(answer["preview"].split(",")[1])))
    assert (picture.format, picture.size, dict(picture.getexif())) == ("JPEG", (96, 128), {})


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"files": {"photo": b"text"}}, "not an image"),
        ({"files": {"photo": b""}}, "is empty"),
        ({"files": {"depth": PHOTO}}, "no photo"),
        ({"files": [("photo", PHOTO)] * 2}, "photo twice"),
        ({"files": {"photo": PHOTO}, "data": {"weight": "5"}}, "no field 'weight'"),
        ({"files": {"photo": PHOTO}, "data": {"weight_g": "a lot"}}, "number of grams"),
        ({"files": {"photo": PHOTO}, "data": {"weight_g": "0"}}, "must be positive"),
        ({"files": {"photo": PHOTO}, "data": {"caption": b"caf\xe9"}}, "caption is not UTF-8"),
        ({"content": PHOTO}, "multipart form"),
        (
            {"content": PHOTO, "headers": {"content-type": "multipart/form-data; boundary=x"}},
            "multipart form",
        ),
    ],
)
def test_a_wrong_request_gets_a_400_with_its_cause(web, request_, cause):
    reply = web.post("/analyze", **request_)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]


@pytest.mark.parametrize(
    ("limit", "status"), [("MAX_FORM_BYTES", 400), ("MAX_BYTES_IN_FLIGHT", 503)]
)
def test_too_many_bytes_are_refused_and_then_forgotten(web, monkeypatch, limit, status):
    monkeypatch.setattr(upload, limit, 3 * len(PHOTO))
    request = web.build_request("POST", "/analyze", files={"photo": PHOTO * 9})
    headers = {"content-type": request.headers["content-type"]}
    unannounced = iter([request.read()])
    assert web.post("/analyze", content=unannounced, headers=headers).status_code == status
    assert {web.post("/analyze", files={"photo": PHOTO}).status_code for _ in range(5)} == {200}


@pytest.mark.parametrize(("error", "status"), [(UnavailableError, 503), (ServerError, 502)])
def test_a_backend_fault_is_not_blamed_on_the_request(web, monkeypatch, error, status):
    def fail(_):
        raise error("down")

    monkeypatch.setattr(web.backend, "infer", fail)
    reply = web.post("/analyze", files={"photo": PHOTO})
    assert (reply.status_code, reply.json()) == (status, {"error": "down"})


def test_an_upload_is_neither_spooled_nor_logged(web, monkeypatch, caplog, capfd):
    caplog.set_level(logging.INFO)
    files = {"photo": ("private.jpg", PHOTO + bytes(8 * 2**20))}
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", "/no/such/folder")
        assert web.post("/analyze", files=files, data={"caption": "private"}).status_code == 200
    assert "private" not in caplog.text + "".join(capfd.readouterr())


def test_the_api_describes_itself_and_lists_its_foods(web):
    spec = web.get("/openapi.json").json()
    form = spec["paths"]["/analyze"]["post"]["requestBody"]["content"]["multipart/form-data"]
    assert form["schema"]["required"] == ["photo"]
    assert spec["components"]["schemas"]["Total"]["required"] == ["value"]
    assert web.get("/foods").json()[0] == {"id": "test:1", "name": "white rice"}
    assert web.get("/cameras").json() == ["ward"]
    assert web.get("/docs").status_code == 404
    assert "default-src 'self'" in web.get("/").headers["content-security-policy"]


def test_a_busy_port_is_named(web):
    busy = running(create_app(Canned()), "127.0.0.1", web.base_url.port)
    with pytest.raises(PlatewiseError, match="--web-port"), busy:
        pass
