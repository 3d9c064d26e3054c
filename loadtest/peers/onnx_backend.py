"""A Python-based Triton backend for ONNX Runtime. NVIDIA's wheel lacks the native one."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import triton_python_backend_utils as pb

from platewise.handlers.batches import in_one_pass

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        settings = json.loads(args["model_config"])["parameters"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(settings["INFERENCE_NUM_THREADS"]["string_value"])
        # Spinning is quicker within a pass. After one, it would take a core from the other steps.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        file = Path(args["model_repository"], args["model_version"], "model.onnx")
        session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        self._model = in_one_pass(
            lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))
        )

    def execute(self, requests: list[Any]) -> list[Any]:
        answers = self._model([{t.name(): t.as_numpy() for t in r.inputs()} for r in requests])
        return [
            pb.InferenceResponse([pb.Tensor(name, array) for name, array in answer.items()])
            for answer in answers
            if isinstance(answer, dict)
        ]
