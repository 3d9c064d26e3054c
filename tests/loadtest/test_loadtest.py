"""`platewise loadtest` and `locust`, as their users run them, against a real Triton."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import urllib3
from typer.testing import CliRunner

from platewise.cli import app
from tests.loadtest.toy import Toy

CHECKOUT = Path(__file__).parents[2]
STEADY = "--shape steady --users 2 --seconds 2"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def triton(toy):
    with toy.serve() as server:
        yield server


@pytest.fixture
def loadtest(toy, triton, tmp_path):
    def run(options, url=triton.http_url, photos=toy.photos):
        arguments = ["loadtest", str(photos), "--url", url, "--out", str(tmp_path)]
        outcome = CliRunner().invoke(app, arguments + options.split(), catch_exceptions=False)
        file = tmp_path / "result.json"
        return outcome, json.loads(file.read_text()) if file.exists() else None

    return run


def test_the_gate_passes_a_healthy_server_and_fails_a_slowed_one(loadtest, toy, tmp_path):
    healthy, result = loadtest(STEADY)
    assert healthy.exit_code == 0, healthy.output
    assert result["format_version"] == 1
    assert set(result["stages"][0]["steps"]) == {"preprocess", "report"}
    assert (tmp_path / "report.html").read_text().count("data:image/svg+xml") == 2
    baseline = (tmp_path / "result.json").rename(tmp_path / "baseline.json")

    with toy.faulty(delay_s=0.4):
        slowed, result = loadtest(f"{STEADY} --baseline {baseline} --max-p95-ms 300")

    assert slowed.exit_code == 1
    for miss in ("throughput fell", "p50 rose", "over the objective of 300"):
        assert miss in slowed.output
    assert result["stages"][0]["steps"]["report"]["compute_ms"] >= 400
    assert ">failed<" in (tmp_path / "report.html").read_text()


def test_a_wrong_answer_fails_the_gate(loadtest, toy):
    with toy.faulty(wrong_after=len(list(toy.photos.iterdir()))):
        outcome, result = loadtest(STEADY)
    assert outcome.exit_code == 1
    assert result["stages"][0]["wrong"] > 0
    assert "calories_kcal differs from the first answer" in outcome.output


def test_workers_share_a_ramp_over_grpc_and_never_repeat_a_request(loadtest, toy, triton):
    before = len(toy.received())
    options = f"--shape ramp --users 4 --seconds 6 --workers 2 --server-pid {triton.pid}"
    _, result = loadtest(options, url=triton.grpc_url)

    stages = result["stages"]
    assert [stage["users"] for stage in stages] == [1, 1, 1, 2, 3, 4]
    assert result["errors"] == {}
    assert stages[-1]["answered"] > 0
    assert stages[-1]["steps"]["report"]["batch_size"] == 1
    assert max(stage["memory_mb"] or 0 for stage in stages) > 20
    received = toy.received()[before:]
    assert len(set(received)) == len(received) > 8


def test_refusals_are_told_apart_from_failures(loadtest, toy):
    with toy.faulty(admit_every=2):
        outcome, result = loadtest(f"{STEADY} --rate 20")
    [stage] = result["stages"]
    assert min(stage["refused"], stage["answered"]) > 0
    assert stage["failed"] == 0
    assert "requests were refused" in outcome.output


def test_a_photo_that_the_server_rejects_is_named_before_any_load(loadtest, tmp_path):
    (tmp_path / "broken.jpg").write_text("not a photo")
    outcome, result = loadtest(STEADY, photos=tmp_path)
    assert (outcome.exit_code, result) == (1, None)
    assert "broken.jpg: not an image" in outcome.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shape wave", "Use steady, ramp, spike, soak"),
        ("--rate 0", "positive number"),
        ("--seconds 3", "at least 6 seconds"),
        ("--max-growth-mb 9", "needs --server-pid"),
        (f"--baseline {__file__}", "not a result of `platewise loadtest`"),
    ],
)
def test_a_wrong_option_is_explained(loadtest, options, message):
    outcome, _ = loadtest(options)
    assert outcome.exit_code == 1
    assert message in outcome.output


def locust(*arguments):
    return [sys.executable, "-m", "locust", *map(str, arguments)]


def test_latency_at_a_fixed_rate_includes_the_wait_to_send(toy, triton):
    # Ten requests fall due in a second, and one connection carries five a second.
    options = ["--headless", "--json", "-u", 1, "--user-rate", 10, "--connections", 1, "-t", 1]
    with toy.faulty(delay_s=0.2):
        done = subprocess.run(
            locust("--photos", toy.photos, "-H", triton.http_url, *options),
            cwd=CHECKOUT,
            capture_output=True,
            timeout=120,
        )
    assert done.returncode == 0, done.stderr
    [answers] = json.loads(done.stdout)
    requests = answers["num_requests"]
    assert requests >= 5
    assert answers["max_response_time"] >= 200 * requests - 100 * (requests - 1)


def test_a_bare_locust_runs_from_its_web_page(toy, triton):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    page = f"http://127.0.0.1:{port}"
    form = {"host": triton.http_url, "photos": str(toy.photos), "user_count": 1, "spawn_rate": 1}
    patient = urllib3.Retry(connect=200, backoff_factor=0.1, backoff_max=0.3)
    with subprocess.Popen(locust("--web-port", port), cwd=CHECKOUT) as process:
        try:
            assert '"photos"' in urllib3.request("GET", page, retries=patient).data.decode()
            assert urllib3.request("POST", f"{page}/swarm", fields=form).json()["success"]
            for _ in range(100):
                total = urllib3.request("GET", f"{page}/stats/requests").json()["stats"][-1]
                if total["num_requests"]:
                    break
                time.sleep(0.3)
        finally:
            process.terminate()
    assert total["num_requests"] > 0
    assert total["num_failures"] == 0


def test_locust_without_photos_says_so_and_stops(triton):
    done = subprocess.run(
        locust("--headless", "-H", triton.http_url),
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
        timeout=50,
    )
    assert done.returncode == 2
    assert "Name a folder of photos" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_real_model_gives_the_same_answers_in_batches_as_alone(server, data, tmp_path):
    options = "--shape steady --users 8 --seconds 4"
    command = [
        "loadtest",
        str(data / "menu_match"),
        "--url",
        server.grpc_url,
        "--out",
        str(tmp_path),
    ]
    outcome = CliRunner().invoke(app, command + options.split())
    assert outcome.exit_code == 0, outcome.output
    [stage] = json.loads((tmp_path / "result.json").read_text())["stages"]
    assert stage["steps"]["backbone"]["batch_size"] > 1
