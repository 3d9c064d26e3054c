"""Runs an exported ensemble in this process, from the same configs that Triton reads."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from platewise.contract import DEFAULT_ENSEMBLE, Tensors
from platewise.errors import InputError, PlatewiseError
from platewise.handlers.batches import (
    Forward,
    Model,
    across_threads,
    in_one_pass,
    on_one_row,
    row_by_row,
)
from platewise.handlers.configs import (
    is_admission,
    live_version,
    members,
    parameters,
    read_repository,
)
from platewise.handlers.step import Context


class Ensemble:
    """The live version of an ensemble. Several threads may call it at once.

    `graphs` stand in for the exported networks of the same names.
    """

    def __init__(
        self,
        repository: Path,
        name: str = DEFAULT_ENSEMBLE,
        graphs: Mapping[str, Forward] | None = None,
    ) -> None:
        configs = read_repository(repository)
        self._members = members(configs, name)
        self._repository, self._config = repository, configs[name]
        self._version = str(live_version(self._config))
        self._models = {name: in_one_pass(graph) for name, graph in (graphs or {}).items()}
        self._loading = threading.RLock()
        self._steps = [
            step
            for step in self._config.ensemble_scheduling.step
            if not is_admission(configs[step.model_name])
        ]
        # A model that is reached only through `Context.call` loads when it is first called.
        for step in self._steps:
            self._model(step.model_name)

    def infer(self, tensors: Tensors) -> Tensors:
        return _alone(self.infer_each, tensors)

    def infer_each(self, requests: Sequence[Tensors]) -> list[Tensors | Exception]:
        """Answer several requests with one pass of each network. A bad one fails alone."""
        states = [self._checked(request) for request in requests]
        for step in self._steps:
            live = {i: state for i, state in enumerate(states) if isinstance(state, dict)}
            if not live:
                break
            inputs = [
                {own: state[shared] for own, shared in step.input_map.items() if shared in state}
                for state in live.values()
            ]
            for index, answer in zip(live, self._model(step.model_name)(inputs), strict=True):
                if isinstance(answer, Exception):
                    states[index] = answer
                else:
                    live[index].update({shared: answer[n] for n, shared in step.output_map.items()})
        return [
            {t.name: state[t.name] for t in self._config.output}
            if isinstance(state, dict)
            else state
            for state in states
        ]

    def call(self, name: str, row: Tensors) -> Tensors:
        """Run one model of the ensemble on one row, as a step's `Context.call` does."""
        return on_one_row(partial(_alone, self._model(name)), row)

    def folder(self, name: str) -> Path:
        """The live version's folder of one of the ensemble's models."""
        return self._repository / name / self._version

    def _checked(self, request: Tensors) -> Tensors | Exception:
        name, inputs = self._config.name, self._config.input
        taken = ", ".join(tensor.name for tensor in inputs)
        if unknown := request.keys() - {tensor.name for tensor in inputs}:
            return InputError(f"{name} takes no {', '.join(sorted(unknown))}. It takes {taken}.")
        if missing := [t.name for t in inputs if not t.optional and t.name not in request]:
            return InputError(f"{name} needs {' and '.join(missing)}.")
        shapes = {tensor.shape for tensor in request.values()}
        if len(shapes) != 1 or (shape := shapes.pop())[1:] != (1,) or not shape[0]:
            return InputError(f"{name} takes {taken}, each of the same shape [batch, 1].")
        return dict(request)

    def _model(self, name: str) -> Model:
        if name not in self._models:
            with self._loading:
                if name not in self._models:
                    self._models[name] = self._load(name)
        return self._models[name]

    def _load(self, name: str) -> Model:
        config, folder = self._members[name], self.folder(name)
        settings = parameters(config)
        if config.backend == "python":
            context = Context(self._config.name, self._version, folder, self.call)
            return row_by_row(settings["step"], context)
        if config.backend != "openvino":
            raise PlatewiseError(
                f"{self._repository} was exported for a GPU, and only Triton can run it. "
                "Serve it and pass --url, or export with --target cpu."
            )
        from platewise.handlers.openvino import Network

        return across_threads(in_one_pass(Network(folder, settings)), config.max_batch_size)


def _alone(model: Model, request: Tensors) -> Tensors:
    (answer,) = model([request])
    if isinstance(answer, Exception):
        raise answer
    return answer
