"""How a step answers the requests that a server has batched together."""

from __future__ import annotations

import pkgutil
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeAlias

import numpy as np

from platewise.contract import Tensors
from platewise.errors import InputError
from platewise.handlers.step import Context, Step

Forward: TypeAlias = Callable[[Tensors], Tensors]
Model: TypeAlias = Callable[[Sequence[Tensors]], "list[Tensors | Exception]"]
"""Gives each request its answer, or the error that failed that request alone."""


def batch_size(tensors: Tensors) -> int:
    return len(next(iter(tensors.values())))


def row_by_row(step_name: str, context: Context) -> Model:
    """Build the Python step named `module:Class`, and run it on each row of each request."""
    step: Step = pkgutil.resolve_name(step_name)(context)

    def answer(request: Tensors) -> Tensors | Exception:
        count = batch_size(request)
        rows: list[Tensors] = []
        try:
            for index in range(count):
                rows.append(step({name: tensor[index] for name, tensor in request.items()}))
            return {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        except InputError as error:
            return error if count == 1 else InputError(f"Item {len(rows) + 1} of {count}: {error}")
        except Exception as error:
            return error

    return lambda requests: [answer(request) for request in requests]


def in_one_pass(forward: Forward) -> Model:
    """Join the requests into one batch for a neural network, and deal its outputs back out."""

    def answer(requests: Sequence[Tensors]) -> list[Tensors | Exception]:
        if len(requests) == 1:
            return [forward(requests[0])]
        outputs = forward({n: np.concatenate([r[n] for r in requests]) for n in requests[0]})
        ends = np.cumsum([batch_size(request) for request in requests])
        return [
            {name: tensor[start:end] for name, tensor in outputs.items()}
            for start, end in zip([0, *ends], ends, strict=False)
        ]

    return answer


def across_threads(model: Model, max_requests: int) -> Model:
    """Dynamic batching without a server: the thread whose turn it is also runs those that wait."""
    waiting: deque[tuple[Tensors, Future[Tensors | Exception]]] = deque()
    turn = threading.Lock()

    def answer(requests: Sequence[Tensors]) -> list[Tensors | Exception]:
        futures: list[Future[Tensors | Exception]] = [Future() for _ in requests]
        waiting.extend(list(zip(requests, futures, strict=True)))
        while not futures[-1].done():
            with turn:
                if futures[-1].done():
                    break
                batch = [waiting.popleft() for _ in range(min(len(waiting), max_requests))]
                try:
                    answers = model([request for request, _ in batch])
                except BaseException as error:
                    for _, future in batch:
                        future.set_exception(error)
                    raise
                for (_, future), result in zip(batch, answers, strict=True):
                    future.set_result(result)
        return [future.result() for future in futures]

    return answer


def on_one_row(forward: Forward, row: Tensors) -> Tensors:
    outputs = forward({name: tensor[None] for name, tensor in row.items()})
    return {name: tensor[0] for name, tensor in outputs.items()}
