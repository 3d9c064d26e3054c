"""A checkpoint as release 0.1.0 wrote it: with no blur, no adapters and no typical helpings."""

import pytest

from platewise.export import reference
from platewise.query import Query, ask
from platewise.training.checkpoint import Checkpoint
from platewise.training.registry import shipped
from tests.interfaces.scenes import plate, saved


def test_a_checkpoint_without_the_later_settings_still_answers(tmp_path):
    checkpoint = Checkpoint.read(shipped("analyze_fast"))
    del checkpoint.recipe["backbone"]["colour_blur"], checkpoint.preprocessing["helpings"]
    del checkpoint.recipe["distillation"]
    for name in checkpoint.part("adapters"):
        del checkpoint.tensors[f"adapters.{name}"]
    checkpoint.write(path := tmp_path / "model.safetensors")
    report = ask(reference.ensemble(path), Query(saved(plate()), ingredients="white rice"))
    calories, mass = (report["nutrition"][name]["value"] for name in ("calories_kcal", "mass_g"))
    assert report["basis"] == "typical_portion"
    assert calories / mass == pytest.approx(1.3, abs=0.01)
