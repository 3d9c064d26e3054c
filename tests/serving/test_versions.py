import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import urllib3
from typer.testing import CliRunner

from platewise import Client
from platewise.cli import app
from platewise.errors import PlatewiseError
from platewise.export import versions
from platewise.handlers.runner import Ensemble
from platewise.server.launch import Server
from platewise.server.rollout import roll_out
from tests.serving import toy


def red(repository):
    return round(float(Ensemble(repository, "toy").infer(toy.request())["NUTRITION"][0, 0]))


def snapshot(repository):
    files = (path for path in repository.glob("[!.]*/**/*") if path.is_file())
    return {path: path.stat().st_mtime_ns for path in files}


def test_an_unchanged_export_touches_nothing(toy_bundle, tmp_path):
    assert toy.export(toy_bundle, tmp_path) == 1
    before = snapshot(tmp_path)
    assert toy.export(toy_bundle, tmp_path) == 1
    assert snapshot(tmp_path) == before


def test_a_change_is_a_new_version_and_the_old_one_can_return(toy_bundle, doubled_bundle, tmp_path):
    toy.export(toy_bundle, tmp_path)
    assert (toy.export(doubled_bundle, tmp_path), red(tmp_path)) == (2, 20)
    assert (toy.export(toy_bundle, tmp_path), red(tmp_path)) == (1, 10)
    with pytest.raises(PlatewiseError, match="It has: 1, 2"):
        versions.make_live(tmp_path, "toy", 3)


@pytest.mark.parametrize("moves", [0, 3, 6])
def test_an_interrupted_export_leaves_the_live_version_whole(
    toy_bundle, doubled_bundle, tmp_path, monkeypatch, moves
):
    toy.export(toy_bundle, tmp_path)
    rename, left = Path.rename, iter(range(moves))

    def interrupted(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupted)
        toy.export(doubled_bundle, tmp_path)
    assert (versions.exported(tmp_path / "toy"), red(tmp_path)) == ([1], 10)
    assert (toy.export(doubled_bundle, tmp_path), red(tmp_path)) == (2, 20)


def test_an_export_does_not_overwrite_configs_that_it_did_not_write(toy_bundle, tmp_path):
    shutil.copytree(toy.REVIEWED, tmp_path / "source")
    with pytest.raises(PlatewiseError, match="Choose another folder"):
        toy.export(toy_bundle, tmp_path / "source")


def test_a_version_goes_live_and_back_under_load_with_no_failed_or_mixed_answer(
    toy_bundle, doubled_bundle, tmp_path, monkeypatch
):
    monkeypatch.setenv("PLATEWISE_OPERATOR_KEY", "a-key")
    toy.export(toy_bundle, tmp_path)
    request, done = toy.request(caption="abc"), threading.Event()

    def ask(client):
        report = json.loads(client.infer(request)["REPORT"].item())
        version = int(report["model"]["version"])
        # Each step leaves its mark: preprocessing, the report, the backbone and the text model.
        assert report["preprocess"] == report["scale"] == version
        assert report["totals"] == pytest.approx([version * n for n in (10, 20, 30, 255, 3)])
        return version

    def keep_asking(url):
        seen = set()
        with Client(url, "toy", retries=0) as client:
            while not done.is_set():
                seen.add(ask(client))
                time.sleep(0.005)
        return seen

    with Server(tmp_path) as server, ThreadPoolExecutor(4) as pool:
        load = [pool.submit(keep_asking, url) for url in 2 * [server.http_url, server.grpc_url]]
        try:
            toy.export(doubled_bundle, tmp_path)
            with pytest.raises(PlatewiseError, match="PLATEWISE_OPERATOR_KEY"):
                roll_out(tmp_path, "toy", 2, [server.http_url], "wrong")
            for options, version in (([], 2), (["--version", "1"], 1)):
                command = ["rollout", str(tmp_path), "--model", "toy", "--url", server.http_url]
                result = CliRunner().invoke(app, command + options)
                assert result.exit_code == 0, result.output
                with Client(server.http_url, "toy") as client:
                    assert ask(client) == version
                loaded = urllib3.request("GET", f"{server.http_url}/v2/models/toy_backbone").json()
                assert loaded["versions"] == [str(version)]
        finally:
            done.set()
        assert [future.result() for future in load] == 4 * [{1, 2}]
    assert red(tmp_path) == 10


def test_a_version_that_cannot_load_leaves_the_old_one_live(toy_bundle, doubled_bundle, tmp_path):
    toy.export(toy_bundle, tmp_path)
    with Server(tmp_path) as server, Client(server.grpc_url, "toy", retries=0) as client:
        toy.export(doubled_bundle, tmp_path)
        (tmp_path / "toy_report/2/settings.json").unlink()
        with pytest.raises(PlatewiseError, match=r"settings\.json"):
            roll_out(tmp_path, "toy", 2, [server.http_url], server.key)
        assert client.infer(toy.request(caption="a"))["NUTRITION"][0, 0] == pytest.approx(10)
    assert red(tmp_path) == 10
