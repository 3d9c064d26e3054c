"""The one training loop. It knows a model only as a `Task`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
from accelerate import Accelerator
from rich.console import Console
from rich.progress import Progress
from torch import nn
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader

from platewise.errors import InputError, PlatewiseError
from platewise.storage import replacing
from platewise.training.checkpoint import restore, trained_state
from platewise.training.recipe import Training
from platewise.training.task import Batch, Task


@dataclass
class Standing:
    """Where a run stands between two epochs, apart from its weights and its optimizer."""

    epoch: int = 0
    step: int = 0
    average: Batch = field(default_factory=dict)
    best: Batch = field(default_factory=dict)
    best_epoch: int = 0
    best_error: float = math.inf


class Loop:
    def __init__(self, task: Task, settings: Training, accelerator: Accelerator) -> None:
        self.task, self.settings, self.accelerator = task, settings, accelerator
        self.shuffle = torch.Generator()
        processes = accelerator.num_processes
        batch_size = min(settings.batch_size, len(task.train)) // processes  # type: ignore[arg-type]
        if batch_size < 2:
            raise InputError(
                "Each process needs batches of two or more. Add examples, or raise "
                "training.batch_size."
            )
        train = DataLoader(
            task.train,
            batch_size,
            shuffle=True,
            drop_last=True,
            generator=self.shuffle,
            num_workers=settings.workers,
        )
        validation = DataLoader(task.validation, batch_size, num_workers=settings.workers)
        self.model, self.optimizer, self.train, self.validation = accelerator.prepare(
            task.module, make_optimizer(task.module, settings), train, validation
        )
        steps = settings.epochs * len(self.train)
        self.schedule = make_schedule(self.optimizer, steps, settings)
        self.live = trained_state(task.module)  # These tensors are the module's own.
        self.standing = Standing(average=self._weights() if settings.ema_decay else {})

    def fit(self, state: Path) -> Batch:
        """Train, carrying on from `state` if it exists, and leave the best weights in the module.

        Returns their outputs on the validation set, with its labels.
        """
        if state.exists():
            self._load(state)
        standing, settings = self.standing, self.settings
        patience = settings.patience or math.inf
        hidden = not self.accelerator.is_main_process
        with Progress(console=Console(stderr=True), disable=hidden) as progress:
            bar = progress.add_task("Training", total=settings.epochs * len(self.train))
            while standing.epoch < min(settings.epochs, standing.best_epoch + patience):
                loss = 0.0
                for batch_loss in self._epoch():
                    loss += batch_loss / len(self.train)
                    progress.update(bar, completed=standing.step)
                if not math.isfinite(loss):
                    raise PlatewiseError("The loss is not finite. Lower training.learning_rate.")
                scores = {"loss": loss, **self._keep_if_best()}
                self.accelerator.log(scores, step=standing.epoch)
                summary = "  ".join(f"{name} {value:.4g}" for name, value in scores.items())
                if not hidden:
                    progress.console.print(f"epoch {standing.epoch}  {summary}", soft_wrap=True)
                if self.accelerator.is_main_process:
                    self._save(state)
        restore(self.task.module, standing.best)
        return self._predict()

    def _epoch(self) -> Iterator[float]:
        standing, settings = self.standing, self.settings
        # All chance follows from the seed and the epoch, so resuming needs no generator's state.
        seed = hash((settings.seed, standing.epoch)) % 2**31
        self.shuffle.manual_seed(seed)
        torch.manual_seed(seed + 1 + self.accelerator.process_index)
        self.model.train()
        for batch in self.train:
            with self.accelerator.autocast():
                loss = self.task.loss(self.model(batch), batch)
            self.accelerator.backward(loss)
            if settings.clip_norm:
                self.accelerator.clip_grad_norm_(self.model.parameters(), settings.clip_norm)
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.schedule.step()
            standing.step += 1
            self._average()
            yield self.accelerator.reduce(loss.detach(), "mean").item()
        standing.epoch += 1

    def _average(self) -> None:
        standing = self.standing
        # A short memory at first, or the random start would linger in the average.
        decay = min(self.settings.ema_decay, standing.step / (standing.step + 9))
        for name, average in standing.average.items():
            if average.is_floating_point():
                average.lerp_(self.live[name], 1 - decay)

    def _keep_if_best(self) -> dict[str, float]:
        standing, current = self.standing, self._weights()
        restore(self.task.module, standing.average or current)
        predictions = self._predict()
        scores = self.task.score(predictions) if predictions else {}
        if not scores or scores["error"] < standing.best_error:
            standing.best, standing.best_epoch = self._weights(), standing.epoch
            standing.best_error = scores.get("error", math.inf)
        restore(self.task.module, current)
        return scores

    @torch.no_grad()
    def _predict(self) -> Batch:
        self.model.eval()
        parts = [
            self.accelerator.gather_for_metrics(
                self.model(batch) | {name: batch[name] for name in self.task.labels}
            )
            for batch in self.validation
        ]
        return (
            {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}
            if parts
            else {}
        )

    def _weights(self) -> Batch:
        return {name: tensor.clone() for name, tensor in self.live.items()}

    def _save(self, path: Path) -> None:
        scaler = self.accelerator.scaler
        state = {
            "weights": self.live,
            "optimizer": self.optimizer.state_dict(),
            "schedule": self.schedule.state_dict(),
            "scaler": scaler and scaler.state_dict(),
            "standing": vars(self.standing),
        }
        with replacing(path) as partial:
            torch.save(state, partial)

    def _load(self, path: Path) -> None:
        state = torch.load(path, map_location=self.accelerator.device.type, weights_only=True)
        restore(self.task.module, state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.schedule.load_state_dict(state["schedule"])
        if self.accelerator.scaler and state["scaler"]:
            self.accelerator.scaler.load_state_dict(state["scaler"])
        self.standing = Standing(**state["standing"])


def make_optimizer(module: nn.Module, settings: Training) -> torch.optim.Optimizer:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    groups = [
        {"params": [w for w in weights if w.dim() > 1], "weight_decay": settings.weight_decay},
        {"params": [w for w in weights if w.dim() <= 1], "weight_decay": 0.0},
    ]
    if settings.optimizer == "rmsprop":  # With the constants of Nutrition5k's own baseline.
        return torch.optim.RMSprop(groups, settings.learning_rate, alpha=0.9, eps=1, momentum=0.9)
    adam = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    return adam(groups, settings.learning_rate, fused=True)


def make_schedule(optimizer: torch.optim.Optimizer, steps: int, settings: Training) -> LambdaLR:
    return LambdaLR(optimizer, lambda step: rate(step / steps, 1 / steps, settings))


def rate(done: float, one_step: float, settings: Training) -> float:
    """The share of the full learning rate, when the share `done` of all steps is behind."""
    if done < settings.warmup_share:
        return min(1, (done + one_step) / settings.warmup_share)
    if settings.schedule == "constant":
        return 1
    return (
        1 + math.cos(math.pi * (done - settings.warmup_share) / (1 - settings.warmup_share))
    ) / 2
