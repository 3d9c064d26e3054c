"""One training run, from a recipe to a checkpoint in its folder."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, InitProcessGroupKwargs, set_seed

from platewise.errors import InputError
from platewise.storage import replace_text
from platewise.training.loop import Loop
from platewise.training.recipe import Recipe
from platewise.training.registry import trainer
from platewise.training.task import Scores, Task

Json = TypeVar("Json")


def train(recipe: Recipe, data: Path, out: Path) -> Scores | None:
    """Write `model.safetensors`, `scores.json` and `logs/` to `out`, resuming a run that is there.

    Only the main process of several gets the scores.
    """
    accelerator = Accelerator(
        cpu=not torch.cuda.is_available(),
        mixed_precision=recipe.training.precision,
        log_with="tensorboard",
        project_dir=out,
        kwargs_handlers=[
            # The other processes wait while the first extracts frames or caches features.
            InitProcessGroupKwargs(timeout=timedelta(hours=24)),
            # A backbone's last layers may feed nothing that the heads read.
            DistributedDataParallelKwargs(find_unused_parameters=True),
        ],
    )
    run = {"recipe": recipe.model_dump(mode="json"), "data": str(data.resolve())}
    _check_same_run(out, run)
    with accelerator.local_main_process_first():
        set_seed(recipe.training.seed)
        task = trainer(recipe.model).prepare(recipe, data)
    if accelerator.is_main_process:
        _write(out / "run.json", run)
    if not isinstance(task, Task):
        return _write(out / "scores.json", task) if accelerator.is_main_process else None

    accelerator.init_trackers("logs")
    loop = Loop(task, recipe.training, accelerator)
    predictions = loop.fit(out / "state.pt")
    accelerator.end_training()
    if not accelerator.is_main_process:
        return None

    accelerator.unwrap_model(loop.model, keep_fp32_wrapper=False).cpu().eval()
    checkpoint = task.finish(predictions)
    scores = {"epoch": loop.standing.best_epoch, **(task.score(predictions) if predictions else {})}
    replace(checkpoint, scores=scores | checkpoint.scores).write(out / "model.safetensors")
    return _write(out / "scores.json", scores | checkpoint.scores)


def _check_same_run(out: Path, run: Mapping[str, object]) -> None:
    if not any((out / name).exists() for name in ("state.pt", "model.safetensors")):
        return
    record = out / "run.json"
    if not record.exists() or json.loads(record.read_bytes()) != run:
        raise InputError(
            f"{out} holds a run with another recipe or data. Choose another --out, or delete it."
        )


def _write(path: Path, values: Json) -> Json:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_text(path, json.dumps(values, indent=2) + "\n")
    return values
