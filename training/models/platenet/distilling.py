"""Teach the served tower to see what the published one sees, however a photo was saved.

The student merges tokens, may have fewer pixels, and has low-rank adapters. It is shown two saved
copies of a photo. Their mean should match the teacher, and they should match each other. No label
is used.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

import torch
import torch.nn.functional as F
from accelerate import PartialState
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from platewise import photo
from platewise.training.checkpoint import trained_state
from platewise.training.features import fast_bf16
from platewise.training.loop import make_optimizer, make_schedule
from platewise.training.models.platenet.merging import lasting_order
from platewise.training.models.platenet.recipe import Distillation
from platewise.training.models.platenet.siglip import ImageTower, PoolingHead
from platewise.training.models.platenet.views import estranged, snapshot
from platewise.training.recipe import Training
from platewise.training.saving import saved
from platewise.training.views import load_photo

# The towers are compared on a grid of this side, whatever their own.
CELLS = 7
# Against 1 for the embeddings, the weight of the tokens in those cells, at each of three depths.
TOKEN_WEIGHT = 0.2
ORDER_PHOTOS = 192


@dataclass
class Copies(Dataset[tuple[Tensor, ...]]):
    """A snapshot of a random photo at the teacher's size, and two copies at the student's."""

    photos: Sequence[Path]
    count: int
    teacher_pixels: int
    pixels: int
    strange_share: float = 0.0

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, at: int) -> tuple[Tensor, ...]:
        chance = Random(at)
        image = snapshot(chance.choice(self.photos), chance)
        if Random(f"strange {at}").random() < self.strange_share:
            image = estranged(image, chance)
        forms = chance.sample(["BMP", "JPEG", "WEBP", "AVIF"], 2)
        files = [saved(image, form, chance.randint(75, 95)) for form in ("BMP", *forms)]
        sides = self.teacher_pixels, self.pixels, self.pixels
        return tuple(
            torch.from_numpy(photo.decode(file, (side, side)))
            for file, side in zip(files, sides, strict=True)
        )


class Description(nn.Module):
    """What the heads read of a tower, in terms that do not depend on its grid or its merges."""

    def __init__(self, folder: Path, looks: Tensor) -> None:
        super().__init__()
        self.pool = PoolingHead(folder)
        # An error counts most along the directions in which the names of foods differ.
        variances, axes = torch.linalg.eigh(looks.T.cov())
        self.metric = nn.Buffer(axes * (0.3 + 0.7 * variances / variances.mean()).sqrt())

    def forward(self, tower: ImageTower, photos: Tensor) -> Tensor:
        """[batch, values]"""
        with torch.autocast(photos.device.type, torch.bfloat16, fast_bf16(photos.device)):
            patches, middle, tokens, shares = tower(photos)
        steps = (torch.arange(tower.side, device=photos.device) + 0.5) / tower.side
        centres = torch.tensor([0.25, 0.5, 0.75], device=photos.device)
        near = (-((steps - centres[:, None]) / 0.2).square()).exp()
        regions = torch.einsum("ay,bx->abyx", near, near).flatten(0, 1).flatten(1)
        embeddings = self.pool(tokens, F.pad(regions, (0, 0, 1, 0), value=1) @ shares) @ self.metric
        grid = torch.eye(tower.side**2, device=photos.device).unflatten(1, (tower.side, -1))
        cells = F.adaptive_avg_pool2d(grid, CELLS).flatten(1).T * TOKEN_WEIGHT**0.5 / CELLS
        merged_cells = cells @ shares
        depths = (cells, patches), (merged_cells, middle), (merged_cells, tokens)
        local = [weights @ F.normalize(values, dim=-1) for weights, values in depths]
        # The whole photo counts as much as its nine regions together.
        return torch.cat([embeddings[:, :1], embeddings[:, 1:] / 3, *local], 1).flatten(1)


@torch.no_grad()
def find_order(tower: ImageTower, layers: Sequence[int], photos: Sequence[Path]) -> Tensor:
    """The `lasting_order` for merges at `layers`, from a tower that has none."""
    chance, size = Random(0), (tower.pixels, tower.pixels)
    sample = chance.sample(photos, min(ORDER_PHOTOS, len(photos)))
    keys: dict[int, list[Tensor]] = {index: [] for index in layers}
    for batch in torch.stack([load_photo(path, size) for path in sample]).split(16):
        tokens = tower.embeddings(batch)
        for index, layer in enumerate(islice(tower.encoder, max(layers) + 1)):
            tokens, found = layer.attend(tokens)
            tokens = layer.feed_forward(tokens)
            keys.get(index, []).append(found)
    return lasting_order([torch.cat(each) for each in keys.values()], tower.side)


def distil(
    student: ImageTower,
    teacher: ImageTower,
    describe: Description,
    photos: Sequence[Path],
    settings: Distillation,
) -> dict[str, Tensor]:
    """Train the student's adapters, and return them."""
    device = PartialState().device
    modules = nn.ModuleList([student, teacher, describe]).to(device)
    for layer in modules[:2].modules():
        if isinstance(layer, nn.Linear) and not layer.weight.requires_grad and fast_bf16(device):
            layer.bfloat16()  # Autocast would convert it at every step.
    training = Training(learning_rate=settings.learning_rate, schedule="cosine", warmup_share=0.05)
    optimizer, steps = make_optimizer(student, training), settings.steps
    schedule = make_schedule(optimizer, steps, training)
    count = steps * settings.batch_size
    copies = Copies(photos, count, teacher.pixels, student.pixels, settings.strange_share)
    batches = DataLoader(copies, settings.batch_size, generator=torch.Generator())
    console, losses = Console(stderr=True), []
    for batch in track(batches, "Distilling", console=console, transient=True):
        original, *pair = (pixels.to(device) for pixels in batch)
        wanted = describe(teacher, original)
        one, other = describe(student, torch.cat(pair)).chunk(2)
        error = ((one + other) / 2 - wanted).square().sum(1).mean()
        wavering = (one - other).square().sum(1).mean()
        optimizer.zero_grad()
        (error + settings.steadiness * wavering).backward()
        nn.utils.clip_grad_norm_(student.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        losses.append((error.item(), wavering.item()))
        if len(losses) % 100 == 0:
            means = torch.tensor(losses[-100:]).mean(0).tolist()
            console.print(f"step {len(losses)}  error {means[0]:.4g}  wavering {means[1]:.4g}")
    return trained_state(student.cpu())
