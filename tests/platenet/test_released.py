"""Checkpoints as earlier releases wrote them."""

import pytest

from platewise.export import reference
from platewise.query import Query, ask
from platewise.training.checkpoint import Checkpoint
from platewise.training.registry import shipped
from tests.interfaces.scenes import plate, saved


def without_an_order(checkpoint):
    del checkpoint.tensors["adapters.order"]


def as_in_the_first_release(checkpoint):
    del checkpoint.recipe["backbone"]["colour_blur"], checkpoint.preprocessing["helpings"]
    del checkpoint.recipe["distillation"]
    for name in checkpoint.part("adapters"):
        del checkpoint.tensors[f"adapters.{name}"]


@pytest.mark.parametrize("age", [without_an_order, as_in_the_first_release])
def test_a_checkpoint_without_the_later_settings_still_answers(tmp_path, age):
    age(checkpoint := Checkpoint.read(shipped("analyze")))
    checkpoint.write(path := tmp_path / "model.safetensors")
    report = ask(reference.ensemble(path), Query(saved(plate()), ingredients="white rice"))
    calories, mass = (report["nutrition"][name]["value"] for name in ("calories_kcal", "mass_g"))
    assert report["basis"] == "typical_portion"
    assert calories / mass == pytest.approx(1.3, abs=0.01)
