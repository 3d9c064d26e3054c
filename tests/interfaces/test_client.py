import asyncio
import io
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import platewise
from platewise import client
from tests.interfaces.canned import Stub, grpc_server, http_server
from tests.interfaces.scenes import plate, saved

PHOTO = saved(plate((64, 48)))


@pytest.fixture(params=[http_server, grpc_server], ids=["http", "grpc"])
def stub(request):
    stub = Stub()
    with request.param(stub) as stub.url:
        yield stub


@pytest.fixture(params=["blocking", "asyncio"])
def analyze(request, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE_S", 0.001)

    def blocking(url, photo=PHOTO, settings=(), **options):
        with platewise.Client(url, **dict(settings)) as connection:
            return connection.analyze(photo, **options)

    async def in_a_loop(url, photo=PHOTO, settings=(), **options):
        async with platewise.AsyncClient(url, **dict(settings)) as connection:
            return await connection.analyze(photo, **options)

    if request.param == "blocking":
        return blocking
    return lambda *args, **kwargs: asyncio.run(in_a_loop(*args, **kwargs))


def test_every_option_reaches_the_server(stub, analyze):
    options = {"camera": "ward", "caption": "crêpe", "ingredients": "test:3", "depth": b"map\0"}
    report = analyze(stub.url, settings={"headers": {"Api-Key": "k"}}, weight_g=150, **options)
    assert report["nutrition"]["calories_kcal"]["value"] == 300
    assert stub.headers[0]["api-key"] == "k"
    assert stub.backend.requests == [
        {
            "PHOTO": PHOTO,
            "CAMERA": b"ward",
            "CAPTION": "crêpe".encode(),
            "INGREDIENTS": b"test:3",
            "WEIGHT_G": 150,
            "DEPTH": b"map\0",
        }
    ]


def test_a_photo_may_be_a_path_bytes_or_a_file(stub, analyze, tmp_path):
    path = tmp_path / "lunch"
    path.write_bytes(PHOTO)
    for photo in (path, str(path), bytearray(PHOTO), io.BytesIO(PHOTO)):
        analyze(stub.url, photo, caption=" ")
    assert stub.backend.requests == [{"PHOTO": PHOTO}] * 4


def test_overload_and_lost_connections_are_retried(stub, analyze):
    stub.faults = ["busy", "dropped", "draining"]
    assert analyze(stub.url)["is_food"]
    assert len(stub.headers) == 4


def test_retries_come_to_an_end(stub, analyze):
    stub.faults = ["busy"] * 9
    with pytest.raises(platewise.UnavailableError, match="as arranged"):
        analyze(stub.url, settings={"retries": 2})
    assert len(stub.headers) == 3


def test_bad_input_and_server_faults_are_not_retried(stub, analyze):
    with pytest.raises(platewise.InputError, match=r"^The photo is not an image"):
        analyze(stub.url, b"plain text")
    stub.faults = ["broken"]
    with pytest.raises(platewise.ServerError, match="as arranged"):
        analyze(stub.url)
    stub.faults = ["misnamed"]
    with pytest.raises(platewise.ServerError, match="is not found"):
        analyze(stub.url)
    assert len(stub.headers) == 3


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_server_that_is_not_there_or_is_silent_is_named(analyze, scheme):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(client.UnreachableError, match=url):
            analyze(url, settings={"retries": 1})
        held.listen()
        with pytest.raises(platewise.ServerError, match=url):
            analyze(url, settings={"retries": 0, "timeout_s": 0.1})


def test_a_failed_handshake_points_to_the_certificate(analyze):
    with grpc_server(Stub()) as url, pytest.raises(client.UnreachableError, match="certificate"):
        analyze(url.replace("grpc", "grpcs"), settings={"retries": 0})


def test_threads_share_a_client_and_each_gets_its_own_answer(stub):
    with platewise.Client(stub.url) as connection, ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(lambda g: connection.analyze(PHOTO, weight_g=g), range(1, 41)))
    assert [report["nutrition"]["mass_g"]["value"] for report in reports] == list(range(1, 41))


def test_closing_ends_the_retries_of_other_threads(stub):
    stub.faults = ["busy"] * 100
    with ThreadPoolExecutor(1) as pool, platewise.Client(stub.url, retries=99) as connection:
        waiting = pool.submit(connection.analyze, PHOTO)
        while not stub.headers:
            time.sleep(0.01)
    assert isinstance(waiting.exception(), platewise.ServerError)
    assert len(stub.faults) > 90


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://localhost", "http://", "http://a:b"])
def test_a_wrong_url_says_what_to_give(url):
    with pytest.raises(platewise.InputError, match="http://host:port"):
        platewise.Client(url)


def test_what_cannot_be_sent_is_refused_without_a_request(stub, analyze, tmp_path):
    with pytest.raises(platewise.InputError, match="Cannot read"):
        analyze(stub.url, tmp_path / "absent.jpg")
    with pytest.raises(platewise.InputError, match="CAPTION is not UTF-8"):
        analyze(stub.url, caption="caf\udce9")
    assert stub.headers == []


def modules_after(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_client_needs_only_the_base_install():
    loaded = modules_after("import platewise.client.http, platewise.cli.batch, platewise.results")
    assert not loaded & {"PIL", "pydantic", "torch", "fastapi", "aiohttp", "grpc"}


def test_help_imports_nothing_slow():
    assert not modules_after("import platewise.cli") & {"numpy", "pydantic", "PIL", "torch"}
