import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from platewise.cli import app
from platewise.formats import format_of
from platewise.training.datasets.example import Example
from platewise.training.evaluation import metrics
from platewise.training.evaluation.asking import Answer, Conditions, answers
from platewise.training.evaluation.scores import score


def weighed(true, value):
    total = {"value": value, "low": value - 15, "high": value + 15}
    example = Example(str(true), str(true), totals={"mass_g": true, "calories_kcal": true})
    return Answer(
        example, {"is_food": True, "nutrition": {"mass_g": total, "calories_kcal": total}}
    )


def test_errors_intervals_and_the_median_guess():
    mass = score([weighed(100, 110), weighed(200, 180), weighed(300, 300)], Conditions())
    mass = mass["nutrition"]["mass_g"]
    assert (mass["mae"], mass["pmae"], mass["width"]) == (10, 5, 15)
    assert (mass["median_guess_pmae"], mass["cover"]) == pytest.approx((100 / 3, 200 / 3))
    assert mass["mae_interval"][0] < 10 < mass["mae_interval"][1]


def test_a_given_weight_is_not_scored():
    assert list(score([weighed(1, 1)], Conditions(weight=True))["nutrition"]) == ["calories_kcal"]


def test_food_taken_for_not_food_counts_against_the_model():
    missed = Answer(weighed(100, 0).example, {"is_food": False, "nutrition": None})
    scores = score([weighed(100, 100), missed], Conditions())
    assert (scores["mean"]["pmae"], scores["is_food"]["error"]) == (50, 50)


def test_dish_scores_and_those_without_the_name_in_the_caption():
    report = {"dish": [{"name": "pho", "probability": 0.9}, {"name": "ramen", "probability": 0.1}]}
    rows = [("pho", "My Pho"), ("pho", "soup"), ("ramen", "noodles"), ("tacos", "tacos")]
    examples = [Example(caption, caption, dish=dish, caption=caption) for dish, caption in rows]
    scores = score([Answer(example, report) for example in examples], Conditions(caption="own"))
    expected = {"top1": 50, "top5": 75, "f1": 200 / 9, "calibration_error": 40}
    assert {name: scores["dish"][name] for name in expected} == pytest.approx(expected)
    assert scores["dish_not_in_caption"]["examples"] == 2


def test_repeating_a_plates_photos_does_not_narrow_the_interval():
    values, groups = np.arange(30.0), np.arange(30).astype(str)
    repeated = metrics.interval(np.mean, groups.repeat(10), values.repeat(10))
    assert repeated == pytest.approx(metrics.interval(np.mean, groups, values))


def test_only_what_was_asked_for_is_sent(plates):
    class Recorder:
        def infer(self, tensors):
            sent.append(tensors)
            return {"REPORT": np.array([[b"{}"]], dtype=object)}

    sent = []
    example = Example("a", "a", plates / "0.png", "side", totals={"mass_g": 5}, caption="soup")
    for conditions in (Conditions(), Conditions(camera=True, weight=True), Conditions(crop=0.25)):
        list(answers(Recorder(), [example], conditions, jobs=1))
    assert [sorted(tensors) for tensors in sent[:2]] == [["PHOTO"], ["CAMERA", "PHOTO", "WEIGHT_G"]]
    assert sent[2]["PHOTO"].item()[16:24] == (16).to_bytes(4) * 2  # A PNG's width and height.


def test_each_saved_copy_is_compared_with_its_original(plates):
    class ByFormat:
        def infer(self, tensors):
            value = {"PNG": 200, "JPEG": 204, "WebP": 170, "AVIF": 200}[
                format_of(tensors["PHOTO"].item())
            ]
            report = json.dumps({"nutrition": {"calories_kcal": {"value": value}}})
            return {"REPORT": np.array([[report.encode()]], dtype=object)}

    conditions, example = Conditions(resave=True), Example("a", "a", plates / "0.png")
    scores = score(list(answers(ByFormat(), [example], conditions, jobs=1)), conditions)
    changes = [scores[form] for form in ("JPEG", "WebP", "AVIF")]
    assert [change["median_calorie_change"] for change in changes] == pytest.approx([2, 15, 0])
    assert [change["within_5_percent"] for change in changes] == [100, 0, 100]


def test_the_command_writes_a_plot_and_the_official_scorers_file(trained, plates, tmp_path):
    words = ["evaluate", trained("vit_regressor"), "--data", plates, "--out", tmp_path]
    result = CliRunner().invoke(app, list(map(str, words)))
    assert "vit_regressor on folder (test), from the photo: 30 examples" in result.stdout
    rows = list(csv.reader((tmp_path / "predictions.csv").read_text().splitlines()))
    assert (len(rows), rows[0][0], len(rows[0])) == (30, "90.png", 6)
    assert (tmp_path / "predicted_against_true.png").read_bytes().startswith(b"\x89PNG")


def test_a_refused_example_fails_the_command(trained, plates, tmp_path):
    (tmp_path / "bad.png").write_text("not a photo")
    (tmp_path / "labels.csv").write_text(f"photo,mass\nbad.png,5\n{plates / '0.png'},5\n")
    words = ["evaluate", trained("vit_regressor"), "--data", tmp_path]
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 1
    assert "leave out 1 refused examples. bad.png" in result.stderr
