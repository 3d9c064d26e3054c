"""Triton's Python backend, adapted to Platewise's steps."""

from __future__ import annotations

import json
import os
import tempfile
import traceback
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as pb

from platewise.contract import Tensors
from platewise.errors import InputError
from platewise.handlers.admission import Gate
from platewise.handlers.batches import batch_size, in_one_pass, on_one_row, row_by_row
from platewise.handlers.step import TICKET, Context


class _Gated:
    def initialize(self, args: dict[str, str]) -> None:
        settings, _ = _read(args)
        # Every step is a child of the same tritonserver.
        name = f"platewise-{os.getppid()}-{settings['ensemble']}-{args['model_version']}"
        self._gate = Gate(Path(tempfile.gettempdir(), name), int(settings["max_in_flight"]))

    def finalize(self) -> None:
        self._gate.close()


class Admit(_Gated):
    """The step that export puts in front of an ensemble."""

    def execute(self, requests: list[Any]) -> list[Any]:
        return list(map(self._answer, requests))

    def _answer(self, request: Any) -> Any:
        if ticket := self._gate.admit():
            rows = request.inputs()[0].shape()[0]
            return _response({TICKET: np.full((rows, 1), ticket, np.int64)})
        busy = pb.TritonError("The server is at capacity. Try again.", pb.TritonError.UNAVAILABLE)
        return pb.InferenceResponse(error=busy)


class TritonPythonModel(_Gated):
    """Runs the step that the config's parameter `step` names."""

    def initialize(self, args: dict[str, str]) -> None:
        super().initialize(args)
        settings, folder = _read(args)
        version = args["model_version"]
        context = Context(
            settings["ensemble"],
            version,
            folder,
            call=lambda model, row: on_one_row(partial(_call, model, int(version)), row),
        )
        self._model = row_by_row(settings["step"], context)
        self._is_last = "returns_ticket" in settings

    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [_unpack(request.inputs()) for request in requests]
        tickets = [int(t.pop(TICKET).max()) if TICKET in t else 0 for t in inputs]
        answers = self._model(inputs)
        for ticket, answer in zip(tickets, answers, strict=True):
            if isinstance(answer, Exception):
                self._gate.fail(ticket)
        if self._is_last:
            self._gate.finish(max(tickets))
        return list(map(_response, answers))


class OpenVinoBackend:
    """The backend `openvino`, for a Triton that was built without one."""

    def initialize(self, args: dict[str, str]) -> None:
        from platewise.handlers.openvino import Network

        settings, folder = _read(args)
        self._network = network = Network(folder, settings)
        if network.streams > 1:  # They are compiled when first used, and no client should wait.
            network(network.blank(network.streams))
        self._model = in_one_pass(network)

    def execute(self, requests: list[Any]) -> list[Any] | None:
        network, batch = self._network, [_unpack(request.inputs()) for request in requests]
        overlaps = network.streams > 1 and (len(batch) > 1 or not network.is_idle)
        if not overlaps or any(batch_size(inputs) > 1 for inputs in batch):
            return list(map(_response, self._model(batch)))
        # Each is answered as it ends. Triton hands over the next batch while the last rows of this
        # one still run, so that no core waits for the slowest.
        for request, inputs in zip(requests, batch, strict=True):
            started = network.start({name: tensor.copy() for name, tensor in inputs.items()})
            started.add_done_callback(partial(_send, request.get_response_sender()))
        return None

    def finalize(self) -> None:
        self._network.close()


def _send(sender: Any, answer: Future[Tensors]) -> None:
    error = answer.exception()
    response = _response(error if isinstance(error, Exception) else answer.result())
    sender.send(response, flags=pb.TRITONSERVER_RESPONSE_COMPLETE_FINAL)


def _read(args: dict[str, str]) -> tuple[dict[str, str], Path]:
    config = json.loads(args["model_config"])
    settings = {key: value["string_value"] for key, value in config["parameters"].items()}
    return settings, Path(args["model_repository"], args["model_version"])


def _unpack(tensors: list[Any]) -> Tensors:
    return {tensor.name(): tensor.as_numpy() for tensor in tensors}


def _pack(tensors: Tensors) -> list[Any]:
    return [pb.Tensor(name, array) for name, array in tensors.items()]


def _response(answer: Tensors | Exception) -> Any:
    if isinstance(answer, InputError):
        return pb.InferenceResponse(error=pb.TritonError(str(answer), pb.TritonError.INVALID_ARG))
    if isinstance(answer, Exception):
        # The message may quote a user's text, so it goes to that user and not to the log.
        frames = "".join(traceback.format_tb(answer.__traceback__))
        pb.Logger.log_error(f"{type(answer).__name__} at\n{frames}")
        return pb.InferenceResponse(error=pb.TritonError(f"{type(answer).__name__}: {answer}"))
    return pb.InferenceResponse(_pack(answer))


def _call(model: str, version: int, inputs: Tensors) -> Tensors:
    response = pb.InferenceRequest(
        model_name=model,
        model_version=version,
        inputs=_pack(inputs),
        requested_output_names=[],
        preferred_memory=pb.PreferredMemory(pb.TRITONSERVER_MEMORY_CPU, 0),
    ).exec()
    if response.has_error():
        raise RuntimeError(f"{model}: {response.error().message()}")
    # Copied, because a step may keep them after Triton has reused the shared memory.
    return {name: array.copy() for name, array in _unpack(response.output_tensors()).items()}
