"""The nginx and Prometheus configurations of deploy/, in front of real Triton replicas."""

import itertools
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

import psutil
import pytest
import urllib3

from platewise import Client
from platewise.loadtest import steps
from tests.loadtest.toy import REDS, Toy

pytestmark = pytest.mark.extra

DEPLOY = Path(__file__).parents[2] / "deploy"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def pointed_at(file, addresses):
    text = (DEPLOY / file).read_text()
    for old, new in addresses.items():
        assert old in text
        text = text.replace(old, urlsplit(new).netloc or new)
    return text


@contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def wait_for(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.1)
    pytest.fail("It never happened.")


@contextmanager
def nginx(folder, first, second):
    http, grpc = free_address(), free_address()
    addresses = {"127.0.0.1:8000": http, "127.0.0.1:8001": grpc}
    for name, replica in (("triton-1", first), ("triton-2", second)):
        addresses |= {f"{name}:8000": replica.http_url, f"{name}:8001": replica.grpc_url}
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; pid nginx.pid; error_log stderr crit; events {}"
        f"http {{ access_log off; {scratch}\n{pointed_at('nginx.conf', addresses)} }}"
    )
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with running(program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"):
        wait_for((folder / "nginx.pid").exists)
        yield f"http://{http}", f"grpc://{grpc}"


def answered_by(replica):
    with Client(replica.http_url) as client:
        return steps.counters(client.statistics(), "analyze")["report"]["requests"]


def drain(replica):
    replica.stop()


def kill(replica):
    server = psutil.Process(replica.pid)
    for process in [server, *server.children(recursive=True)]:
        process.kill()


@pytest.mark.parametrize("stop", [drain, kill])
def test_no_request_is_lost_when_a_replica_stops_under_load(stop, tmp_path):
    toy, done = Toy(tmp_path), Event()
    answers = {"http": [], "grpc": []}

    def ask_until_done(url):
        with Client(url) as client:
            for red in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(REDS)):
                report = client.analyze(toy.photos / f"{red}.png")
                answers[url[:4]].append(report["nutrition"]["calories_kcal"]["value"] == red)

    with (
        toy.serve() as first,
        toy.serve() as second,
        nginx(tmp_path, first, second) as urls,
        ThreadPoolExecutor(6) as pool,
    ):
        assert urllib3.request("POST", f"{urls[0]}/v2/models/analyze_report/infer").status == 403
        users = [pool.submit(ask_until_done, url) for url in urls * 3]
        try:
            wait_for(lambda: min(answered_by(first), answered_by(second)) >= 50)
            stop(first)
            so_far = {protocol: len(given) for protocol, given in answers.items()}
            wait_for(
                lambda: (
                    all(len(answers[protocol]) >= count + 50 for protocol, count in so_far.items())
                    or any(user.done() for user in users)
                )
            )
        finally:
            done.set()

    assert [user.exception() for user in users] == [None] * 6
    assert min(so_far.values()) > 0
    assert all(answers["http"] + answers["grpc"])


def test_prometheus_records_the_queue_time_that_the_autoscaler_reads(tmp_path):
    toy, address = Toy(tmp_path), free_address()
    shutil.copy(DEPLOY / "helm/platewise/rules.yaml", tmp_path)
    patient = urllib3.Retry(200, status_forcelist=[503], backoff_factor=0.1, backoff_max=0.3)

    def recorded(name):
        url = f"http://{address}/api/v1/query?query=platewise:{name}"
        found = urllib3.request("GET", url, retries=patient).json()["data"]["result"]
        return float(found[0]["value"][1]) if found else 0

    with toy.serve() as triton, Client(triton.http_url) as client, ThreadPoolExecutor(4) as pool:
        config = pointed_at("prometheus.yaml", {"triton:8002": triton.metrics_url, "15s": "1s"})
        (tmp_path / "prometheus.yaml").write_text(config)

        def queue_time_under_load():
            list(pool.map(client.analyze, toy.photos.iterdir()))
            return recorded("answers_per_second") and recorded("queue_seconds")

        with (
            toy.faulty(delay_s=0.2),
            running(
                "prometheus",
                f"--config.file={tmp_path}/prometheus.yaml",
                f"--storage.tsdb.path={tmp_path}/metrics",
                f"--web.listen-address={address}",
            ),
        ):
            queue_seconds = wait_for(queue_time_under_load)

    # Four at once wait 0.3 s on average. The bounds only tell seconds from other units.
    assert 0.01 < queue_seconds < 10
