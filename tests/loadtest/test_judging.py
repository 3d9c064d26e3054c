"""What counts as a wrong answer, and as a missed objective."""

import io
import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from platewise.errors import InputError
from platewise.loadtest import page, steps
from platewise.loadtest.answers import Answers, WrongAnswerError
from platewise.loadtest.gate import Objectives
from platewise.loadtest.memory import allocated_mb
from platewise.loadtest.result import Latency, Result, Settings, StageResult
from platewise.loadtest.workload import never_repeating
from platewise.photo import decode
from platewise.query import Query

SETTINGS = Settings(
    model="analyze", protocol="http", shape="ramp", users=16, rate=None, requests_digest="a"
)


def outputs(value=400.0, tensor=None, version="1", **changes):
    report = {
        "dish": [{"name": "ramen", "probability": 0.8}],
        "nutrition": {"calories_kcal": {"value": value, "low": 300, "high": 600}},
        "model": {"name": "analyze", "version": version},
    }
    return {
        "REPORT": np.array([[json.dumps(report | changes).encode()]], dtype=object),
        "NUTRITION": np.float32([[tensor or value, 0, 0, 0, 0]]),
    }


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (outputs(450), "calories_kcal differs from the first answer"),
        (outputs(float("nan")), "not an amount"),
        (outputs(700), "outside its own range"),
        (outputs(tensor=100), "differs between the report and NUTRITION"),
        (outputs(dish=[{"name": "pho", "probability": 0.8}]), "the dish differs"),
        (outputs(nutrition=None, is_food=False), "other totals"),
        (outputs(nutrition=None, dish=[]), "neither nutrition nor a dish"),
        (outputs(model={"name": "rdinet", "version": "1"}), "another model"),
        ({"REPORT": np.array([[b"{"]], dtype=object)}, "malformed"),
    ],
)
def test_a_wrong_answer_is_caught(answer, fault):
    answers = Answers("analyze")
    answers.check("lunch.jpg", outputs())
    with pytest.raises(WrongAnswerError, match=fault):
        answers.check("lunch.jpg", answer)


def test_rounding_another_photo_and_a_new_version_may_differ():
    answers = Answers("analyze")
    answers.check("lunch.jpg", outputs())
    answers.check("lunch.jpg", outputs(405))
    answers.check("lunch.jpg", outputs(500, version="2"))
    answers.check("dinner.jpg", outputs(500))
    assert list(answers.first) == ["1/lunch.jpg", "2/lunch.jpg", "1/dinner.jpg"]


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "HEIC"])
def test_making_a_request_unique_leaves_its_pixels_alone(form):
    image, file = Image.radial_gradient("L").convert("RGB"), io.BytesIO()
    pillow_heif.from_pillow(image).save(file) if form == "HEIC" else image.save(file, form)
    sent = itertools.islice(never_repeating({"a": Query(file.getvalue())}), 2)
    first, second = (query.photo for _, query in sent)
    assert first != second
    assert np.array_equal(decode(first, (32, 32)), decode(file.getvalue(), (32, 32)))


def stage(rate=10.0, p50=100.0, p95=150.0, **changes):
    counts = {"users": 1, "answered": 200, "refused": 0, "wrong": 0, "failed": 0}
    fields = {"name": "s", "overloads": False, "steps": {}, "refusal_ms": None, "memory_mb": 900}
    return StageResult(
        seconds=20,
        offered_per_s=rate,
        answered_per_s=rate,
        **(counts | fields | {"latency_ms": Latency(p50=p50, p95=p95, p99=p95)} | changes),
    )


def result(*stages, **changes):
    fields = {"started": "2026-01-01", "settings": SETTINGS, "errors": {}}
    return Result(stages=list(stages), **(fields | changes))


CACHED = {"heads": steps.StepTime(requests=9, queue_ms=0, compute_ms=0, batch_size=1, cache_hits=9)}
BASELINE = Objectives(baseline=result(stage()))


@pytest.mark.parametrize(
    ("objectives", "stages", "miss"),
    [
        (Objectives(), [stage(failed=1, overloads=True)], "1 requests failed"),
        (Objectives(), [stage(refused=3)], "3 requests were refused"),
        (Objectives(), [stage(refused=3, overloads=True)], None),
        (Objectives(), [stage(latency_ms=None)], "no request was answered"),
        (Objectives(), [stage(steps=CACHED)], "response cache"),
        (Objectives(p95_ms=149), [stage()], "p95 is 150 ms"),
        (Objectives(throughput=25), [stage(), stage(30, p95=900, overloads=True)], None),
        (Objectives(200, 25), [stage(), stage(30, p95=900, overloads=True)], "is 10.0 a second"),
        (Objectives(memory_growth_mb=50), [stage(), stage(memory_mb=940)], None),
        (Objectives(memory_growth_mb=50), [stage(), stage(memory_mb=960)], "grew by 60 MB"),
        (Objectives(memory_growth_mb=50), [stage()], "two stages"),
        (BASELINE, [stage(8.1, 119, 179)], None),
        (BASELINE, [stage(7.9)], "throughput fell"),
        (BASELINE, [stage(p95=181)], "p95 rose"),
        (BASELINE, [stage(p95=181, answered=20)], None),
    ],
)
def test_the_gate_reports_exactly_what_was_missed(objectives, stages, miss):
    misses = objectives.misses(result(*stages))
    assert len(misses) == (miss is not None)
    assert all(miss in found for found in misses)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"users": 8}, "users 16, and this run has 8"),
        ({"requests_digest": "b"}, "other photos"),
        ({}, "must have the stages 1/16, 2/16"),
    ],
)
def test_unlike_runs_are_not_compared(change, message):
    with pytest.raises(InputError, match=message):
        BASELINE.require_comparable(SETTINGS.model_copy(update=change))


def test_a_servers_message_stays_text_on_the_page():
    assert "<script>" not in page.render(result(stage(), errors={"<script>": 1}))


def reading(requests, name="rdinet_backbone"):
    timings = {
        "success": {"count": str(requests)},
        "queue": {"ns": str(requests * 2_000_000)},
        "compute_infer": {"ns": requests * 30_000_000},
    }
    counts = {"inference_count": requests, "execution_count": requests // 4}
    return {"name": name, "inference_stats": timings, **counts}


def test_step_times_are_means_between_two_readings_of_that_ensemble_alone():
    before = steps.counters({"model_stats": [reading(4)]}, "rdinet")
    others = [reading(8, "rdinet_rgb"), reading(8, "rdinet_rgb_heads")]
    after = steps.counters({"model_stats": [reading(12), *others]}, "rdinet")
    assert steps.between(before, after) == {
        "backbone": steps.StepTime(
            requests=8, queue_ms=2, compute_ms=30, batch_size=4, cache_hits=0
        )
    }
    assert steps.between(after, before) == {}


def test_allocated_memory_shows_a_childs_leak():
    before = allocated_mb(os.getpid())
    leak = "kept = b'x' * 200_000_000; print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", leak], **pipes) as child:
        child.stdout.readline()
        grown = allocated_mb(os.getpid()) - before
        child.communicate(b"\n")
    assert 190 < grown < 240
