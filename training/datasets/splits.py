"""Hold examples out of training without dividing a group."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from platewise.training.datasets.example import Example


def grouped_split(
    examples: Sequence[Example], share: float, seed: int = 0
) -> tuple[list[int], list[int]]:
    """The rows to train on, and the rows of `share` of the groups (of each dish, if named)."""
    dish_of = {example.group: example.dish for example in examples}
    groups_of: dict[str | None, list[str]] = defaultdict(list)
    # A hash orders the groups alike on every machine, and in every view of the same plates.
    for group in sorted(
        dish_of, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest()
    ):
        groups_of[dish_of[group]].append(group)

    held: set[str] = set()
    if share > 0:
        for groups in groups_of.values():
            held.update(groups[: min(max(1, round(share * len(groups))), len(groups) - 1)])
    return (
        [row for row, example in enumerate(examples) if example.group not in held],
        [row for row, example in enumerate(examples) if example.group in held],
    )
