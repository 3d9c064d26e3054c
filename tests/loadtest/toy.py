"""A quick stand-in for `analyze` on a real Triton, whose faults a test can switch on."""

import json
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from platewise.server.launch import Server

STEP = """
import io, json, time
import numpy as np
import triton_python_backend_utils as pb
from PIL import Image

class TritonPythonModel:
    def initialize(self, args):
        self.step = getattr(self, args["model_name"].removeprefix("analyze_"))
        self.folder = args["model_repository"]

    def execute(self, requests):
        with open(f"{self.folder}/../../faults.json") as file:
            self.faults = json.load(file)
        return [self.step(request.inputs()[0].as_numpy()) for request in requests]

    def preprocess(self, photo):
        with open(f"{self.folder}/../../received", "a") as file:
            print(hash(photo.item()), file=file)
        self.count = getattr(self, "count", 0) + 1
        if self.count % self.faults.get("admit_every", 1):
            return pb.InferenceResponse(error=pb.TritonError("busy", pb.TritonError.UNAVAILABLE))
        try:
            red = Image.open(io.BytesIO(photo.item())).getpixel((0, 0))[0]
        except OSError:
            error = pb.TritonError("not an image", pb.TritonError.INVALID_ARG)
            return pb.InferenceResponse(error=error)
        return pb.InferenceResponse([pb.Tensor("RED", np.float32([[red]]))])

    def report(self, red):
        time.sleep(self.faults.get("delay_s", 0.01))
        self.count = getattr(self, "count", 0) + 1 if "wrong_after" in self.faults else 0
        wrong = self.count > self.faults.get("wrong_after", float("inf"))
        calories = float(red.item()) * (2 if wrong else 1)
        report = {
            "nutrition": {"calories_kcal": {"value": calories}},
            "model": {"name": "analyze", "version": "1"},
        }
        return pb.InferenceResponse([
            pb.Tensor("NUTRITION", np.float32([[calories, 0, 0, 0, 0]])),
            pb.Tensor("REPORT", np.array([[json.dumps(report).encode()]], dtype=object)),
        ])
"""
PHOTO = '{ name: "PHOTO" data_type: TYPE_STRING dims: 1 }'
RED = '{ name: "RED" data_type: TYPE_FP32 dims: 1 }'
ANSWER = (
    '{ name: "NUTRITION" data_type: TYPE_FP32 dims: 5 },'
    '{ name: "REPORT" data_type: TYPE_STRING dims: 1 }'
)
PYTHON = 'backend: "python" instance_group { kind: KIND_CPU }'
ENSEMBLE = """platform: "ensemble" ensemble_scheduling { step [
  { model_name: "analyze_preprocess" model_version: 1
    input_map { key: "PHOTO" value: "PHOTO" } output_map { key: "RED" value: "RED" } },
  { model_name: "analyze_report" model_version: 1
    input_map { key: "RED" value: "RED" }
    output_map { key: "NUTRITION" value: "NUTRITION" } output_map { key: "REPORT" value: "REPORT" }
  }
] }"""
MODELS = {
    "analyze_preprocess": (PHOTO, RED, PYTHON),
    "analyze_report": (RED, ANSWER, PYTHON),
    "analyze": (PHOTO, ANSWER, ENSEMBLE),
}
REDS = (40, 90, 160, 250)


class Toy:
    """Answers with as many calories as the photo's first pixel has red."""

    def __init__(self, folder: Path):
        self.folder, self.repository, self.photos = folder, folder / "models", folder / "photos"
        for name, (inputs, outputs, rest) in MODELS.items():
            (self.repository / name / "1").mkdir(parents=True)
            (self.repository / name / "1/model.py").write_text(STEP)
            (self.repository / name / "config.pbtxt").write_text(
                f'name: "{name}" max_batch_size: 1 input [{inputs}] output [{outputs}] {rest}'
            )
        self.photos.mkdir()
        for red in REDS:
            Image.new("RGB", (32, 32), (red, 0, 0)).save(self.photos / f"{red}.png")
        (folder / "received").touch()
        self._set({})

    def serve(self):
        return Server(self.repository)

    def received(self):
        """A hash of each photo that has reached the server."""
        return (self.folder / "received").read_text().split()

    @contextmanager
    def faulty(self, **faults):
        self._set(faults)
        try:
            yield
        finally:
            self._set({})

    def _set(self, faults):
        (self.folder / "draft").write_text(json.dumps(faults))
        (self.folder / "draft").replace(self.folder / "faults.json")
