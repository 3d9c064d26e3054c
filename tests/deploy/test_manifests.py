"""The image, Compose and the chart, as far as they can be checked with no engine and no cluster."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from platewise.cli import app

pytestmark = pytest.mark.extra

DEPLOY = Path(__file__).parents[2] / "deploy"
CHART = DEPLOY / "helm/platewise"
DEFAULTS = "--set=image.repository=registry.example/platewise"
EVERYTHING = (
    f"{DEFAULTS},monitoring.enabled=true,monitoring.labels.release=metrics,autoscaling.enabled=true"
    ",operatorKeySecret=operator,engines.existingClaim=engines,models={analyze,rdinet_rgb}"
)


def run(*command, **options):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | options.pop("env", {})
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def render(values):
    documents = yaml.safe_load_all(run("helm", "template", "food", CHART, values))
    return {document["kind"]: document for document in documents if document}


def parse(command, *arguments):
    """Fails unless `platewise` has this command with these options. The paths need not exist."""
    parser = typer.main.get_command(app).commands[command]
    given, left_over, _ = parser.make_parser(typer.Context(parser)).parse_args(list(arguments))
    assert not left_over
    return {option.name: option.default for option in parser.params} | given


def test_the_dockerfile_and_its_entry_point_pass_their_linters():
    run("hadolint", DEPLOY / "Dockerfile")
    run("shellcheck", DEPLOY / "entrypoint.sh")


def test_the_image_exports_builds_and_serves_with_commands_that_exist(tmp_path):
    [export] = re.findall(r"RUN platewise (export .*?) \$", (DEPLOY / "Dockerfile").read_text())
    echo = tmp_path / "platewise"
    echo.write_text('#!/bin/sh\necho "$@"\n')
    echo.chmod(0o755)
    [container] = render(EVERYTHING)["Deployment"]["spec"]["template"]["spec"]["containers"]
    calls = run(DEPLOY / "entrypoint.sh", *container["args"], env={"PATH": str(tmp_path)})

    exported, built, served = (parse(*shlex.split(c)) for c in [export, *calls.splitlines()])

    assert exported["out"] in built.values()
    assert built["out"] == served["model_repository"]
    assert served["host"] == "0.0.0.0"
    ports = [served[f"{port['name']}_port"] for port in container["ports"]]
    assert ports == [port["containerPort"] for port in container["ports"]]


def test_compose_is_valid_and_publishes_on_loopback_only():
    services = yaml.safe_load(run("docker-compose", "-f", DEPLOY / "compose.yaml", "config"))
    services = services["services"].values()
    assert {port["host_ip"] for service in services for port in service["ports"]} == {"127.0.0.1"}
    mounted = [v["source"] for s in services for v in s["volumes"] if v["type"] == "bind"]
    assert len(mounted) == 2
    assert all(Path(source).is_file() for source in mounted)


@pytest.mark.parametrize("values", [DEFAULTS, EVERYTHING])
def test_the_chart_lints_and_fits_the_kubernetes_schemas(values, tmp_path):
    run("helm", "lint", "--strict", CHART, values)
    (tmp_path / "chart.yaml").write_text(yaml.safe_dump_all(render(values).values()))
    assert "passed for resource deployment" in run(
        "kubernetes-validate", "--strict", tmp_path / "chart.yaml"
    )


def test_the_autoscaler_is_wired_to_the_recorded_queue_time():
    chart = render(EVERYTHING)
    [rule] = yaml.safe_load((DEPLOY / "helm/prometheus-adapter.yaml").read_text())["rules"][
        "custom"
    ]
    [metric] = chart["HorizontalPodAutoscaler"]["spec"]["metrics"]
    recorded = [rule["record"] for rule in chart["PrometheusRule"]["spec"]["groups"][0]["rules"]]
    monitor, service = chart["ServiceMonitor"]["spec"], chart["Service"]

    assert metric["pods"]["metric"]["name"] == rule["name"]["as"]
    assert rule["seriesQuery"].partition("{")[0] in recorded
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
    assert "replicas" not in chart["Deployment"]["spec"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("--set=replicas=1", "Set image.repository"),
        (f"{DEFAULTS},autoscaling.enabled=true", "Set monitoring.enabled"),
    ],
)
def test_the_chart_refuses_values_that_cannot_work(values, message):
    with pytest.raises(AssertionError, match=message):
        render(values)
