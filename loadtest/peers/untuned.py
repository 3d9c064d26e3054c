"""A checkpoint as someone would deploy it without Platewise's tuning."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from platewise.export.bundle import ONNX_FILE, Bundle, Conversion, Converted
from platewise.export.configs import REVIEWED
from platewise.export.convert import convert, eager, ports, write_assets
from platewise.export.onnx import write_onnx
from platewise.handlers.configs import read_config
from platewise.training.checkpoint import load_model
from platewise.training.graph import Graph, Servable


@dataclass(frozen=True)
class Untuned:
    """A model without token merging, and with only the graphs that a photo passes through."""

    model: Servable

    @classmethod
    def load(cls, checkpoint: Path) -> Untuned:
        model = load_model(checkpoint)
        return cls(model.untuned() if hasattr(model, "untuned") else model)

    @property
    def ensemble(self) -> str:
        return self.model.ensemble

    def graphs(self) -> dict[str, Graph]:
        steps = read_config(REVIEWED / self.ensemble).ensemble_scheduling.step
        used = {step.model_name for step in steps}
        return {name: graph for name, graph in self.model.graphs().items() if name in used}

    def assets(self) -> dict[str, bytes]:
        return self.model.assets()


def write_openvino_int8(checkpoint: Path, bundle: Path) -> None:
    convert(Untuned.load(checkpoint), bundle, precision="int8")


def write_onnx_fp32(checkpoint: Path, bundle: Path) -> None:
    model = Untuned.load(checkpoint)
    graphs = {}
    for name, graph in model.graphs().items():
        (bundle / "graphs" / name).mkdir(parents=True)
        write_onnx(graph, bundle / "graphs" / name / ONNX_FILE)
        example = {port: tensor.detach().numpy() for port, tensor in graph.inputs.items()}
        graphs[name] = Converted(
            inputs=ports(example),
            outputs=ports(eager(graph)(example)),
            heavy=graph.heavy,
            conversion=Conversion(precision="fp32"),
        )
    write_assets(model, bundle)
    Bundle(ensemble=model.ensemble, device="cpu", graphs=graphs).write(bundle)
