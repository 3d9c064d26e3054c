"""The Python steps of a toy ensemble. Like the real ones, they load no torch."""

import json
import time

import numpy as np

from platewise.photo import decode


class Preprocess:
    def __init__(self, context):
        self.context = context

    def __call__(self, inputs):
        caption = inputs["CAPTION"][0] if "CAPTION" in inputs else b""
        if caption == b"crash":
            raise KeyError(" ".join(["a", "secret", "caption"]))
        text = np.zeros(1, np.float32)
        if caption:
            ids = np.array([len(caption) % 8], np.int32)
            text = self.context.call("toy_text", {"IDS": ids})["TEXT"]
        return {
            "PIXELS": decode(inputs["PHOTO"][0], (32, 32)),
            "TEXT": text,
            "STAMP": np.array([int(self.context.version)], np.int32),
        }


class Report:
    def __init__(self, context):
        self.context = context
        self.settings = json.loads((context.folder / "settings.json").read_text())

    def __call__(self, inputs):
        time.sleep(self.settings["delay_s"])
        report = {
            "model": {"name": self.context.ensemble, "version": self.context.version},
            "preprocess": int(inputs["STAMP"][0]),
            "scale": self.settings["scale"],
            "totals": inputs["TOTALS"].tolist(),
        }
        return {
            "NUTRITION": inputs["TOTALS"],
            "REPORT": np.array([json.dumps(report).encode()], dtype=object),
        }
