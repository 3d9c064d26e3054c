"""Each way in, against a real Triton with the shipped weights."""

import asyncio
import io
import json
import re
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import platewise
from platewise.cli import app
from platewise.parallel import in_order
from platewise.web import create_app, running
from tests.interfaces.scenes import FORMS, plate, saved

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def meal(data):
    return min((data / "nutrition5k/imagery/realsense_overhead").glob("*/rgb.jpg"))


@pytest.fixture(scope="module")
def meals(data):
    photos = sorted((data / "nutrition5k/imagery/realsense_overhead").glob("*/rgb.jpg"))
    return [photo.read_bytes() for photo in photos[::15][:12]]


@pytest.fixture(scope="module")
def calories_of(server):
    with platewise.Client(server.http_url) as client:
        analyze = partial(client.analyze, camera="nutrition5k-overhead")
        yield lambda photos: np.array([*map(calories, in_order(analyze, photos, threads=4))])


def calories(report):
    return report["nutrition"]["calories_kcal"]["value"]


def test_every_way_in_gives_the_same_answer(server, repository, meal):
    def command(*options):
        arguments = ["analyze", str(meal), "--weight", "250", "--json", *options]
        return json.loads(CliRunner().invoke(app, arguments).stdout)

    async def in_a_loop(url):
        async with platewise.AsyncClient(url) as client:
            return await client.analyze(meal, weight_g=250)

    reports = [command("--model-repository", str(repository))]
    for url in (server.http_url, server.grpc_url):
        reports += [command("--url", url), asyncio.run(in_a_loop(url))]
    with (
        platewise.Client(server.http_url) as client,
        running(create_app(client), "127.0.0.1", 0) as web,
    ):
        form = {"files": {"photo": meal.read_bytes()}, "data": {"weight_g": "250"}}
        reports.append(httpx.post(f"{web}/analyze", trust_env=False, timeout=60, **form).json())

    assert [report["nutrition"]["mass_g"]["value"] for report in reports] == [250] * 6
    assert list(map(calories, reports)) == pytest.approx([calories(reports[0])] * 6, rel=0.01)


def test_an_answer_is_corrected_with_its_own_ids_as_the_page_does(server, meal):
    with platewise.Client(server.http_url) as client:
        food = client.analyze(meal)["ingredients"][0]
        other = food["alternatives"][0]["id"]
        report = client.analyze(meal, ingredients=f"{food['id']} 200 g, {other} 12.5 g")
    assert {f["id"]: f["mass_g"] for f in report["ingredients"]} == {food["id"]: 200, other: 12.5}


@pytest.mark.parametrize("protocol", ["http_url", "grpc_url"])
def test_tritons_errors_become_the_clients_own(server, protocol):
    url = getattr(server, protocol)
    with platewise.Client(url) as client:
        with pytest.raises(platewise.InputError, match=r"^The photo is a truncated"):
            client.analyze(saved(plate())[:3000])
        with pytest.raises(platewise.InputError, match=r"^The photo is empty"):
            client.analyze(b"")
        with pytest.raises(platewise.InputError, match=r"(?i)photo"):
            client.analyze(caption="soup")
        assert "analyze" in {model["name"] for model in client.statistics()["model_stats"]}
    with (
        platewise.Client(url, "absent") as client,
        pytest.raises(platewise.ServerError, match="absent"),
    ):
        client.analyze(saved(plate()))


def test_a_dozen_meals_keep_their_calories_in_every_form(calories_of, meals):
    original, changes = calories_of(meals), []
    # A palette of 256 does not keep a photo's colours.
    for form in sorted(FORMS.keys() - {"GIF", "palette PNG"}):
        copied = calories_of(FORMS[form](Image.open(io.BytesIO(meal))) for meal in meals)
        assert copied.sum() == pytest.approx(original.sum(), rel=0.05), form
        change = np.abs(copied / original - 1)
        assert np.median(change) < 0.05, form
        if change.any():
            changes.append(change)
    assert np.mean(np.less(changes, 0.05)) > 0.95
    assert np.max(changes) < 0.08


def test_the_python_samples_in_the_docs_run(server, meal, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("lunch.jpg", "supper.heic"):
        Path(name).write_bytes(meal.read_bytes())
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.S)
    code = "\n".join(samples)
    for port, url in ((8000, server.http_url), (8001, server.grpc_url)):
        code = code.replace(f"127.0.0.1:{port}", url.partition("://")[2])
    names = {}
    exec(code, names)
    assert names["calories_by_patch"].sum() == pytest.approx(
        calories(names["reports"][0]), rel=0.02
    )
    assert "calories_kcal" in capsys.readouterr().out
