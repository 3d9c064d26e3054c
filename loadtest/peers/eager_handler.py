"""The TorchServe peer's handler: the untuned model in eager PyTorch, with plain decoding."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from platewise.contract import REPORT
from platewise.export import reference
from platewise.loadtest.peers import plain
from platewise.loadtest.peers.untuned import Untuned
from platewise.query import Query


class Handler:
    def initialize(self, context: Any) -> None:
        plain.install()
        settings = context.model_yaml_config["handler"]
        torch.set_num_threads(settings["threads"])
        self._ensemble = reference.of_model(Untuned.load(Path(settings["checkpoint"])))

    def handle(self, requests: list[dict[str, bytearray]], context: Any) -> list[bytes]:
        photos = [Query(bytes(request["body"])).tensors() for request in requests]
        reports = []
        for answer in self._ensemble.infer_each(photos):
            if isinstance(answer, Exception):
                raise answer
            reports.append(answer[REPORT].item())
        return reports
