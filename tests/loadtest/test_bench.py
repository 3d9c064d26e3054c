"""The benchmark's own arithmetic and inputs. Its figures are never tested."""

import io
import itertools
import os
import re
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

from platewise.errors import PlatewiseError
from platewise.loadtest.bench import peers, photos, timing
from platewise.loadtest.peers import plain
from platewise.loadtest.peers.servers import Layout, Served
from platewise.photo import decode
from platewise.query import Query

REQUESTS = itertools.repeat(("lunch.jpg", Query(b"")))


def test_a_ratio_is_taken_within_each_round():
    assert timing.ratio([30, 20, 80], [10, 10, 20]) == "3.00× (2.00–4.00)"


def test_throughput_leaves_out_the_time_that_a_server_takes_to_fill(monkeypatch):
    clock = [0.0]

    def ask(query):
        clock[0] += 0.1 if clock[0] else 5

    monkeypatch.setattr(timing, "CLIENTS", 1)
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    assert timing.throughput(ask, REQUESTS, timing.FULL) == pytest.approx(10)


def test_a_failed_request_ends_the_benchmark_instead_of_counting():
    numbers = itertools.count()

    def ask(query):
        if next(numbers) == 20:
            raise PlatewiseError("refused")

    with pytest.raises(PlatewiseError, match="refused"):
        timing.throughput(ask, REQUESTS, timing.FULL)


def test_the_peers_decoder_sees_the_same_upright_scene():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.linear_gradient("L").resize((900, 600)).save(file, "JPEG", exif=exif)
    theirs, ours = (read(file.getvalue(), (64, 48)).astype(int) for read in (plain.decode, decode))
    assert np.abs(theirs - ours).max() <= 3


def test_an_enlarged_photo_has_the_size_and_the_weight_of_a_phones(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "CACHE", tmp_path / "cache")
    (tmp_path / "meals").mkdir()
    Image.radial_gradient("L").save(tmp_path / "meals/lunch.jpg")
    [query] = photos.queries_of(photos.LARGE, tmp_path / "meals").values()
    assert Image.open(io.BytesIO(query.photo)).size == (4000, 3000)
    assert 1.5e6 < len(query.photo) < 5e6


def test_a_peer_is_credited_with_its_better_layout_for_each_figure(monkeypatch):
    def server(per_s, p50_ms, calories=100):
        report = {"nutrition": {"calories_kcal": {"value": calories}}, "timed": (per_s, p50_ms)}
        return nullcontext(Served(lambda query: report, os.getpid()))

    def peer(*named):
        return server(10, 100) if named[-1].instances == 1 else server(12, 150)

    monkeypatch.setattr(peers, "LAYOUTS", [Layout(1, 2), Layout(2, 1)])
    monkeypatch.setattr(peers, "throughput", lambda ask, *_: ask(None)["timed"][0])
    monkeypatch.setattr(peers, "latencies_ms", lambda ask, *_: [ask(None)["timed"][1]])
    monkeypatch.setattr(photos, "queries_of", lambda *_: {"lunch.jpg": Query(b"")})
    monkeypatch.setattr(peers.servers, "platewise", lambda *_: server(36, 25, calories=102))
    monkeypatch.setattr(peers.servers, "stock_triton", peer)
    monkeypatch.setattr(peers.servers, "eager_torchserve", peer)

    text = re.sub(" +", " ", "\n".join(peers.headline(None, timing.QUICK)))

    assert text.count(f"| Platewise over {peers.FP32} | 3.00× | 4.00× |") == 2
    assert f"| {peers.EAGER} | 12.0 | 100 | 2×1, alone 1×2 |" in text
    assert "| 2.0% |" in text
