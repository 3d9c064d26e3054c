"""An exported graph on the CPU. Import OpenVINO from here, as `ov`, so that it reports nothing."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

from platewise.contract import Tensors
from platewise.storage import CACHE

# OpenVINO sends a usage event as it is imported, unless its telemetry package cannot be.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402

__all__ = ["MODEL_FILE", "Network", "ov"]

MODEL_FILE = "model.xml"


class Network:
    """A compiled graph, for one caller at a time. Of `settings`, OpenVINO's are in upper case."""

    def __init__(self, folder: Path, settings: Mapping[str, str], cache: bool = True) -> None:
        properties = {
            "PERFORMANCE_HINT": "LATENCY",
            # Each step is a process of its own, and pinned they would all pick the same cores.
            "ENABLE_CPU_PINNING": "NO",
            **{key: value for key, value in settings.items() if key.isupper()},
        }
        if cache:
            properties["CACHE_DIR"] = str(CACHE / "compiled")
        compiled = ov.Core().compile_model(folder / MODEL_FILE, "CPU", properties)
        self._request = compiled.create_infer_request()
        self._outputs = [output.any_name for output in compiled.outputs]

    def __call__(self, inputs: Tensors) -> Tensors:
        outputs = self._request.infer(inputs, share_inputs=True)
        return dict(zip(self._outputs, outputs.values(), strict=True))
