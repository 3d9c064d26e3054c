import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from accelerate import Accelerator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from platewise.errors import InputError, PlatewiseError
from platewise.training import checkpoint, hub
from platewise.training.checkpoint import Checkpoint, load_model
from platewise.training.datasets import labelled
from platewise.training.datasets.splits import grouped_split
from platewise.training.features import photo_features
from platewise.training.loop import Loop, rate
from platewise.training.plates import Pictures, plate_scores
from platewise.training.recipe import Training
from platewise.training.registry import shipped, trainer
from platewise.training.run import train
from platewise.training.views import View

PLATEWISE = Path(sys.executable).with_name("platewise")


def served_validation_error(path, plates):
    model, examples = load_model(path), labelled.read(plates, "train")
    held = [examples[row] for row in grouped_split(examples, 0.2)[1]]
    pixels = torch.stack([picture for (picture,) in Pictures(held, model.inputs)])
    (predicted,) = model.heads(*model.backbone(pixels))
    totals = torch.tensor([list(example.totals.values()) for example in held])
    return plate_scores(model.inputs.nutrients, predicted, totals)["error"]


@pytest.fixture
def command(tiny, plates, tmp_path, own_cache, monkeypatch):
    monkeypatch.setenv("PLATEWISE_CACHE", str(own_cache))

    def words(*overrides):
        sets = [f"--set={setting}" for setting in (*tiny["vit_regressor"], *overrides)]
        return [
            PLATEWISE,
            "train",
            "vit_regressor/small",
            "--data",
            plates,
            "--out",
            tmp_path,
            *sets,
        ]

    return words


def test_a_killed_run_resumes_to_the_same_bytes(command, recipe, trained, plates, tmp_path):
    settings = ("training.epochs=40", "data.flip=true")
    with subprocess.Popen(command(*settings), stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("epoch 3 "))
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert 0 < torch.load(tmp_path / "state.pt")["standing"]["epoch"] < 40

    train(recipe("vit_regressor", *settings), plates, tmp_path)
    whole = trained("vit_regressor", *settings)
    assert (tmp_path / "model.safetensors").read_bytes() == whole.read_bytes()


def test_two_processes_share_one_run(command, plates, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    words = command("training.epochs=12", "backbone.tuning=lora")
    run = subprocess.run(
        [*launcher, *loopback, *words], env=environment, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("The run is in") == 1
    # 72 plates in batches of 16. A process that read them all, 8 at a time, would take 9 steps.
    assert torch.load(tmp_path / "state.pt")["standing"]["step"] == 12 * 4
    gathered = Checkpoint.read(tmp_path).scores["error"]
    assert gathered == pytest.approx(served_validation_error(tmp_path, plates), abs=0.3)


def test_early_stopping_keeps_the_best_epoch(recipe, plates, tmp_path):
    settings = recipe("vit_regressor", "training.epochs=20", "training.patience=2")
    errors, seen = iter([5, 3, 4, 4, 1]), []

    def score(predictions):
        seen.append(predictions["predicted"])
        return {"error": next(errors)}

    task = replace(trainer(settings.model).prepare(settings, plates), score=score)
    kept = Loop(task, settings.training, Accelerator(cpu=True)).fit(tmp_path / "state.pt")
    assert len(seen) == 4
    assert torch.equal(kept["predicted"], seen[1])
    assert not torch.equal(kept["predicted"], seen[3])


def test_the_rate_warms_up_and_falls_along_a_cosine():
    settings = Training(schedule="cosine", warmup_share=0.2)
    rates = [rate(done, 0.1, settings) for done in (0, 0.2, 0.6, 1)]
    assert rates == pytest.approx([0.5, 1, 0.5, 0])


def test_a_run_logs_each_epoch_and_describes_itself(trained):
    path = trained("vit_regressor")
    logs = EventAccumulator(str(path.parent / "logs")).Reload()
    assert [event.step for event in logs.Scalars("error")] == [1, 2]
    saved = Checkpoint.read(path)
    assert saved.scores == json.loads((path.parent / "scores.json").read_text())
    assert (saved.recipe["training"]["epochs"], saved.preprocessing["size"]) == (2, 32)


def test_another_recipe_never_overwrites_a_run(trained, recipe, plates):
    path = trained("vit_regressor")
    before = path.read_bytes()
    with pytest.raises(InputError, match="another recipe"):
        train(recipe("vit_regressor", "training.seed=1"), plates, path.parent)
    assert path.read_bytes() == before


@pytest.mark.parametrize("tuning", ["frozen", "lora", "full"])
def test_only_what_trained_is_stored_and_it_serves_as_it_validated(trained, plates, tuning):
    path = trained("vit_regressor", f"backbone.tuning={tuning}", "training.learning_rate=0.01")
    saved = Checkpoint.read(path)
    stored = {"lora" in name for name in saved.part("model.backbone")}
    assert stored == {"frozen": set(), "lora": {True}, "full": {False}}[tuning]

    assert served_validation_error(path, plates) == pytest.approx(saved.scores["error"], abs=0.3)


def test_missing_weights_are_never_served(trained, tmp_path):
    saved = Checkpoint.read(trained("vit_regressor"))
    del saved.tensors["model.heads.layers.0.weight"]
    saved.write(tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"layers\.0\.weight"):
        load_model(tmp_path)
    with pytest.raises(InputError, match="rdinet ships no weights"):
        shipped("rdinet")


def test_a_file_of_another_kind_or_format_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"
    Checkpoint({}, {}).write(path)
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 2)
    with pytest.raises(InputError, match="in format 1"):
        Checkpoint.read(path)
    path.write_text("hello")
    with pytest.raises(InputError, match="not a checkpoint"):
        Checkpoint.read(path)


def test_features_are_computed_once_for_each_view(plates):
    calls, module, photos = [], torch.nn.Identity(), [plates / "0.png"]
    module.register_forward_hook(lambda *_: calls.append(1))
    for brightness in (1, 0.5, 1):
        (seen,) = photo_features(module, "identity", photos, (4, 4), View(brightness=brightness))
        assert seen[0, 0, 0, 0] == 230 * brightness
    assert len(calls) == 2


def test_without_a_network_a_backbone_comes_from_a_folder(backbones, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(PlatewiseError, match="set PLATEWISE_BACKBONES"):
        hub.resolve("vit")
    monkeypatch.setenv("PLATEWISE_BACKBONES", str(backbones))
    assert hub.resolve("vit") == backbones / "vit"
