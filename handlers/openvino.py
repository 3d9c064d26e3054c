"""An exported graph on the CPU. Import OpenVINO from here, as `ov`, so that it reports nothing."""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from platewise.contract import Tensors
from platewise.handlers.batches import batch_size
from platewise.storage import CACHE

# OpenVINO sends a usage event as it is imported, unless its telemetry package cannot be.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402

__all__ = ["MODEL_FILE", "Network", "ov"]

MODEL_FILE = "model.xml"
# OpenVINO swaps the process's locale as it loads a graph, and two loads at once lose it.
_LOADING = threading.Lock()


def _row_shape(port: ov.Output) -> list[int]:
    return [size.get_length() for size in list(port.partial_shape)[1:]]


class Network:
    """A compiled graph, for one caller at a time. Of `settings`, OpenVINO's are in upper case.

    With the setting `streams` it is compiled for one row, whose fixed shapes run faster, and the
    rows of a batch run that many at a time. Threads that each have a row never wait for one
    another, so that beats all of them on all the rows. A lone row still gets them all.
    """

    def __init__(self, folder: Path, settings: Mapping[str, str], cache: bool = True) -> None:
        self.streams = int(settings.get("streams", 0))
        self._file = folder / MODEL_FILE
        self._properties = {
            # Each step is a process of its own, and pinned they would all pick the same cores.
            "ENABLE_CPU_PINNING": "NO",
            **{key: value for key, value in settings.items() if key.isupper()},
        }
        if cache:
            self._properties["CACHE_DIR"] = str(CACHE / "compiled")
        (self._alone,) = self._compile(1)
        self._outputs = [output.any_name for output in self._alone.model_outputs]
        self._threads = ThreadPoolExecutor(max(1, self.streams))
        # OpenVINO's bindings set themselves up in their first pass, and two threads that both make
        # it can deadlock. That pass also rearranges the weights, which no client should wait for.
        self._run(self._alone, self.blank(1))

    def blank(self, rows: int) -> Tensors:
        return {
            port.any_name: np.zeros((rows, *_row_shape(port)), port.element_type.to_dtype())
            for port in self._alone.model_inputs
        }

    def __call__(self, inputs: Tensors) -> Tensors:
        count = batch_size(inputs)
        if not self.streams or count == 1:
            return self._run(self._alone, inputs)
        rows = [{name: t[at : at + 1] for name, t in inputs.items()} for at in range(count)]
        # Rows too few to fill the streams are quicker one by one, on all the threads.
        dealt = count - count % self.streams if self.streams > 1 else 0
        answers = [started.result() for started in list(map(self.start, rows[:dealt]))]
        answers += map(self, rows[dealt:])
        return {name: np.concatenate([row[name] for row in answers]) for name in self._outputs}

    def start(self, row: Tensors) -> Future[Tensors]:
        """Wait for a free stream, and start a batch of one on it."""
        request = self._free.get()
        future = self._threads.submit(self._run, request, row)
        future.add_done_callback(lambda _: self._free.put(request))
        return future

    @property
    def is_idle(self) -> bool:
        return self._free.qsize() == self.streams

    def close(self) -> None:
        """Finish the rows that have started."""
        self._threads.shutdown()

    @cached_property
    def _free(self) -> SimpleQueue[ov.InferRequest]:
        free = SimpleQueue[ov.InferRequest]()
        for request in self._compile(self.streams):
            free.put(request)
        return free

    def _compile(self, streams: int) -> list[ov.InferRequest]:
        with _LOADING:
            core = ov.Core()
            model = core.read_model(self._file)
            if self.streams:
                model.reshape({port: [1, *_row_shape(port)] for port in model.inputs})
            compiled = core.compile_model(model, "CPU", self._properties | {"NUM_STREAMS": streams})
        return [compiled.create_infer_request() for _ in range(streams)]

    def _run(self, request: ov.InferRequest, inputs: Tensors) -> Tensors:
        outputs = request.infer(inputs, share_inputs=True)
        return dict(zip(self._outputs, outputs.values(), strict=True))
