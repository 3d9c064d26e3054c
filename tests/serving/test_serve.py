"""`platewise serve` and `tritonserver`, run as a user runs them."""

import contextlib
import importlib.metadata
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import urllib3
from typer.testing import CliRunner

from platewise import Client
from platewise.cli import app
from platewise.server import platform_check
from platewise.server.processes import claim_ports
from tests.serving import toy

PLATEWISE = Path(sys.executable).with_name("platewise")
FREE_PORTS = ["--http-port", "0", "--grpc-port", "0", "--metrics-port", "0"]


@contextlib.contextmanager
def serving(repository, *options):
    command = [PLATEWISE, "serve", *FREE_PORTS, *options]
    process = subprocess.Popen(
        [*command, "--model-repository", repository],
        stdout=subprocess.PIPE,
        text=True,
        # A shell has its background jobs ignore Ctrl-C, and the tests may be one.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        try:
            assert process.stdout.readline() == "Platewise is ready, with toy.\n"
            lines = [process.stdout.readline() for _ in range(3 + ("--web-port" in options))]
            yield process, dict(line.strip().rsplit(maxsplit=1) for line in lines)
        finally:
            process.terminate()


def answers(url):
    with Client(url, "toy", retries=0) as client:
        return round(float(client.infer(toy.request())["NUTRITION"][0, 0])) == 10


def holdings(process):
    """A server's processes, and the shared memory that they map."""
    family = psutil.Process(process.pid).children(recursive=True)
    paths = {region.path for member in family for region in member.memory_maps()}
    regions = [Path(path) for path in paths if path.startswith("/dev/shm/")]
    assert family
    assert regions
    return family, regions


def is_gone(family, regions):
    def alive(member):
        with contextlib.suppress(psutil.NoSuchProcess):
            return member.is_running() and member.status() != psutil.STATUS_ZOMBIE

    return not any(map(alive, family)) and not any(region.exists() for region in regions)


def eventually(condition):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with contextlib.suppress(Exception):
            if condition():
                return True
        time.sleep(0.1)
    return condition()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_it_is_stopped_it_leaves_nothing_behind(toy_repository, how):
    with serving(toy_repository) as (process, urls):
        assert answers(urls["HTTP"])
        assert answers(urls["gRPC"])
        held = holdings(process)
        process.send_signal(how)
        if how == signal.SIGKILL:
            assert eventually(lambda: is_gone(*held))
        else:
            assert process.wait(90) == 0
            assert is_gone(*held)


def test_a_dead_step_is_brought_back_and_the_web_page_stays_up(toy_repository):
    with serving(toy_repository, "--web-port", "0") as (process, urls):
        held = holdings(process)
        next(step for step in held[0] if "toy_report" in " ".join(step.cmdline())).kill()
        assert eventually(lambda: is_gone(*held))
        assert urllib3.request("GET", urls["Web page"]).status == 200
        assert eventually(lambda: answers(urls["HTTP"]))


def test_the_bare_binary_loads_an_export(toy_repository):
    ports = claim_ports("127.0.0.1", dict.fromkeys(["http", "grpc"], 0))
    command = [sys.executable, "-m", "platewise.server.wheel", "--model-repository", toy_repository]
    command += ["--http-address=127.0.0.1", f"--http-port={ports[0]}", "--allow-metrics=false"]
    command += ["--grpc-address=127.0.0.1", f"--grpc-port={ports[1]}"]
    with subprocess.Popen(command) as process:
        try:
            assert eventually(lambda: answers(f"http://127.0.0.1:{ports[0]}"))
        finally:
            process.terminate()


def failure(*options):
    result = CliRunner().invoke(app, ["serve", *FREE_PORTS, *map(str, options)])
    assert result.exit_code == 1
    return result.output


@pytest.mark.parametrize("option", ["--grpc-port", "--web-port"])
def test_a_busy_port_is_named(option):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert re.search(f"Port {port} is in use.*{option}", failure(option, port))


def test_numpy_2_is_named(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "2.3.1")
    assert "pip install 'numpy<2'" in failure()


def test_a_backbone_that_cannot_be_downloaded_is_named(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": tmp_path, "PLATEWISE_CACHE": tmp_path}
    environment = os.environ | offline | {"PLATEWISE_BACKBONES": tmp_path}
    result = subprocess.run([PLATEWISE, "serve", *FREE_PORTS], env=environment, capture_output=True)
    assert result.returncode == 1
    assert re.search(rb"Error: The backbone google/.*PLATEWISE_BACKBONES", result.stderr)
    assert not list(tmp_path.glob("bundles/[!.]*"))


def test_a_step_that_cannot_load_is_named_with_the_reason(toy_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    toy.export(toy_bundle, tmp_path)
    (tmp_path / "toy_report/1/settings.json").unlink()
    output = failure("--model-repository", tmp_path)
    assert re.search(r"toy_report.*No such file.*settings\.json", output)


@pytest.mark.parametrize(
    ("function", "result", "message"),
    [
        ("system", "Darwin", "needs Linux"),
        ("libc_ver", ("glibc", "2.31"), "glibc 2.35"),
        ("python_version", "3.13.1", "Python 3.11 or 3.12, not 3.13.1"),
    ],
)
def test_an_unsuitable_platform_is_named(monkeypatch, function, result, message):
    assert platform_check.obstacle() == ""
    monkeypatch.setattr(platform_check.platform, function, lambda: result)
    assert message in platform_check.obstacle()
