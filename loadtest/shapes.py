"""How the load changes over a run."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    name: str
    load: float
    """The number of users, as a multiple of the number asked for."""
    share: float
    """Its part of the run's time."""
    overloads: bool = False
    """Whether it may pass the server's capacity, so that refusals and queueing are no fault."""

    def users(self, asked_for: int) -> int:
        return max(1, round(self.load * asked_for))


@dataclass(frozen=True)
class Shape:
    stages: tuple[Stage, ...]
    seconds: int
    """How long it runs unless told otherwise."""


SHAPES = {
    "steady": Shape((Stage("steady", 1, 1),), seconds=60),
    "ramp": Shape(
        tuple(Stage(f"{n}/16", n / 16, 1 / 6, overloads=n > 1) for n in (1, 2, 4, 8, 12, 16)),
        seconds=60,
    ),
    "spike": Shape(
        (
            Stage("before", 1, 0.25),
            Stage("spike", 10, 0.4, overloads=True),
            Stage("settling", 1, 0.1, overloads=True),
            Stage("after", 1, 0.25),
        ),
        seconds=60,
    ),
    "soak": Shape(tuple(Stage(f"{n}/10", 1, 0.1) for n in range(1, 11)), seconds=1200),
}
