"""Triton's Python backend, adapted to Platewise's steps."""

from __future__ import annotations

import json
import os
import tempfile
import traceback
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


class TritonPythonModel:
    """Runs the step that the config's parameter `step` names."""

    def initialize(self, args: dict[str, str]) -> None:
        config, settings, folder = _read(args)
        ensemble, version = settings["ensemble"], args["model_version"]
        context = Context(
            ensemble,
            version,
            folder,
            call=lambda model, row: on_one_row(partial(_call, model, int(version)), row),
        )
        self._model = row_by_row(settings["step"], context)
        self._admits = any(output["name"] == TICKET for output in config["output"])
        # Every step is a child of the same tritonserver.
        gate = Path(tempfile.gettempdir(), f"platewise-{os.getppid()}-{ensemble}-{version}")
        self._gate = Gate(gate, int(settings["max_in_flight"]))

    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [_unpack(request.inputs()) for request in requests]
        for tensors in inputs:
            if TICKET in tensors:
                self._gate.finish(int(tensors.pop(TICKET).max()))
        if self._admits:
            self._gate.wait()
        answers = self._model(inputs)
        for answer in answers:
            if self._admits and not isinstance(answer, Exception):
                answer[TICKET] = np.array(self._gate.issue(batch_size(answer)))[:, None]
        return [_response(answer) for answer in answers]

    def finalize(self) -> None:
        self._gate.close()


class OpenVinoBackend:
    """The backend `openvino`, for a Triton that was built without one."""

    def initialize(self, args: dict[str, str]) -> None:
        from platewise.handlers.openvino import Network

        config, settings, folder = _read(args)
        network = Network(folder, settings)
        # The first pass rearranges the weights, which no client should wait for.
        network(
            {
                t["name"]: np.zeros((1, *t["dims"]), pb.triton_string_to_numpy(t["data_type"]))
                for t in config["input"]
            }
        )
        self._model = in_one_pass(network)

    def execute(self, requests: list[Any]) -> list[Any]:
        return [_response(a) for a in self._model([_unpack(r.inputs()) for r in requests])]


def _read(args: dict[str, str]) -> tuple[dict[str, Any], dict[str, str], Path]:
    config = json.loads(args["model_config"])
    settings = {key: value["string_value"] for key, value in config["parameters"].items()}
    return config, settings, Path(args["model_repository"], args["model_version"])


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
