"""Fit the heads that name. Each starts as SigLIP's zero-shot match and is held near it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewise.ingredients import Matcher
from platewise.training.models.platenet.naming import DishHead, Namer

ZERO_SHOT_SHARPNESS = 100.0
# Training labels from the web are often wrong. One that is less likely than this hardly counts.
DOUBT = 0.01


@torch.enable_grad()
def minimise(parameters: Iterable[Tensor], loss: Callable[[], Tensor], steps: int = 60) -> None:
    optimizer = torch.optim.LBFGS(list(parameters), max_iter=steps, line_search_fn="strong_wolfe")

    def evaluated() -> Tensor:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        return value

    optimizer.step(evaluated)


def fit_classifier(
    layer: nn.Linear,
    names: Tensor,
    train: tuple[Tensor, Tensor],
    validation: tuple[Tensor, Tensor],
) -> Tensor:
    """Logistic regression that decays toward the classes' `names`, calibrated on `validation`.

    The decay is chosen there too. Returns the validation logits from before it was learnt from.
    """

    def fitted(embeddings: Tensor, labels: Tensor, decay: float) -> Tensor:
        change = torch.zeros(len(names), names.shape[1] + 1, requires_grad=True)
        start, inputs = (
            ZERO_SHOT_SHARPNESS * F.pad(names, (0, 1)),
            F.pad(embeddings, (0, 1), value=1),
        )

        def loss() -> Tensor:
            right = (inputs @ (start + 10 * change).T).softmax(1).gather(1, labels[:, None])
            return (decay * change.square().sum() - (right + DOUBT).log().sum()) / len(labels)

        minimise([change], loss)
        return start + 10 * change.detach()

    def tried(decay: float) -> tuple[float, float, Tensor, Tensor]:
        logits = F.pad(validation[0], (0, 1), value=1) @ fitted(*train, decay).T
        warmth = torch.ones((), requires_grad=True)
        minimise([warmth], lambda: F.cross_entropy(logits * warmth, validation[1]))
        logits = logits * warmth.detach()
        return float(F.cross_entropy(logits, validation[1])), decay, warmth.detach(), logits

    _, decay, warmth, logits = min(map(tried, (1.0, 3.0, 10.0, 30.0)), key=lambda each: each[0])
    weights = warmth * fitted(*map(torch.cat, zip(train, validation, strict=True)), decay)  # type: ignore[call-arg,arg-type]
    layer.load_state_dict({"weight": weights[:, :-1], "bias": weights[:, -1]})
    return logits


def fit_gate(
    head: DishHead, photos: tuple[Tensor, Tensor], captions: tuple[Tensor, Tensor]
) -> None:
    """On held-out logits and labels, paired by class, with one caption in twenty wrong."""
    same = (photos[1][:, None] == captions[1]).float()
    odds = 0.95 * F.normalize(same, p=1) + 0.05 / same.shape[1]
    paired = torch.multinomial(
        odds, 4, replacement=True, generator=torch.Generator().manual_seed(0)
    )
    minimise(
        [head.gate],
        lambda: F.cross_entropy(
            (photos[0][:, None] + head.gated(captions[0][paired])).flatten(0, 1),
            photos[1].repeat_interleave(4),
        ),
    )


def discriminant(these: Tensor, those: Tensor) -> Tensor:
    """Fisher's direction, with shrinkage, along which `these` lie 1 beyond `those` on average."""
    gap = these.mean(0) - those.mean(0)
    scatter = torch.cat([these - these.mean(0), those - those.mean(0)]).T.cov()
    direction: Tensor = torch.linalg.solve(
        scatter + scatter.diag().mean() * torch.eye(len(gap)), gap
    )
    return direction / (direction @ gap)


def acceptable_looks(
    names: Sequence[str], embeddings: Tensor, looks: Sequence[str], texts: Tensor, kinds: Tensor
) -> Tensor:
    """[names, looks] Which of FNDDS's looks are a right answer for a data set's label.

    They are the look that the label matches, and its nearest in the same category: model-labelled.
    """
    matcher, similarity = Matcher([], looks), embeddings @ texts.T
    accepted = torch.zeros_like(similarity)
    for at, name in enumerate(names):
        match = matcher.find(name)
        nearest = similarity[at].topk(min(12, len(looks))).indices
        anchor = int(nearest[0]) if match is None else match
        accepted[at, nearest[kinds[nearest] == kinds[anchor]]] = accepted[at, anchor] = 1
    return accepted


@torch.enable_grad()
def fit_namer(
    namer: Namer, looks: Tensor, accepted: Tensor, embeddings: Tensor, grams: Tensor
) -> None:
    """`grams` [photos, regions, labels] are what each region holds of each label of `accepted`."""
    shares = grams / grams.sum((1, 2), keepdim=True).clamp_min(1e-6)
    optimizer = torch.optim.Adam(namer.parameters(), 3e-3)
    chance, steps = torch.Generator().manual_seed(0), 300
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        rows = torch.randint(len(shares), (48,), generator=chance)
        right = namer(namer.queries(embeddings[rows]), looks).softmax(-1) @ accepted.T
        loss = -(shares[rows] * (right + 1e-4).log()).sum((1, 2)).mean()
        drift = namer.adapter(embeddings[rows]).square().sum(-1).mean()
        optimizer.zero_grad()
        (loss + 10 * drift + 3e-4 * namer.prior.square().sum()).backward()
        optimizer.step()
        schedule.step()
