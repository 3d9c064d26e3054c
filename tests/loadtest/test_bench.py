"""The benchmark's own arithmetic and inputs. Its figures are never tested."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image

from platewise.errors import PlatewiseError
from platewise.loadtest.bench import photos, timing
from platewise.loadtest.peers import plain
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
