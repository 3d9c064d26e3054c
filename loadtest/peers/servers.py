"""Start Platewise or a peer. Each is the same ensemble behind a real server."""

from __future__ import annotations

import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import urllib3
from google.protobuf import text_format
from model_archiver import ModelArchiver, ModelArchiverConfig

from platewise.client import Client
from platewise.contract import DEFAULT_ENSEMBLE
from platewise.errors import PlatewiseError
from platewise.export import versions
from platewise.export.bundle import Bundle
from platewise.export.configs import capacity
from platewise.export.repository import bundles_for, ensure
from platewise.export.torchserve import PROPERTIES_FILE, write_store
from platewise.handlers.configs import CONFIG, read_repository
from platewise.query import Query, ask
from platewise.report import Report
from platewise.server import torchserve
from platewise.server.launch import Server
from platewise.storage import CACHE, digest, write_once
from platewise.training.registry import shipped, shipped_ensembles

__all__ = ["capacity", "shipped_ensembles"]

log = logging.getLogger(__name__)

Runtime = Literal["onnxruntime", "openvino"]
_HERE = Path(__file__).parent
_PLAIN_STEP = """\
from platewise.loadtest.peers import plain

plain.install()
from platewise.handlers.triton import TritonPythonModel
"""


@dataclass(frozen=True)
class Served:
    ask: Callable[[Query], Report]
    pid: int


@dataclass(frozen=True)
class Layout:
    """How a peer's backbone shares the cores."""

    instances: int
    threads: int

    def __str__(self) -> str:
        return f"{self.instances}×{self.threads}"


def triton(weights: str = DEFAULT_ENSEMBLE) -> Server:
    """Platewise as `platewise serve` starts it."""
    return Server(ensure(checkpoints=[shipped(weights)]))


@contextmanager
def platewise(weights: str, ensemble: str) -> Iterator[Served]:
    with _asking(triton(weights), ensemble) as served:
        yield served


@contextmanager
def platewise_torchserve() -> Iterator[Served]:
    with tempfile.TemporaryDirectory() as store:
        write_store(ensure(), Path(store))
        with _torchserve(Path(store)) as served:
            yield served


@contextmanager
def stock_triton(ensemble: str, runtime: Runtime, layout: Layout) -> Iterator[Served]:
    bundle = _untuned_bundle(shipped(ensemble), runtime)
    graphs = Bundle.read(bundle).graphs
    # Beside the bundle, so that its graphs are linked and not copied.
    with tempfile.TemporaryDirectory(dir=bundle.parent) as folder:
        repository = Path(folder)
        versions.add(bundle, repository, admission=False)
        for name, config in read_repository(repository).items():
            if name in graphs:
                config.backend = runtime
                del config.parameters["streams"]  # A stock backend runs a batch as one.
                if graphs[name].heavy:
                    config.instance_group[0].count = layout.instances
                    config.parameters["INFERENCE_NUM_THREADS"].string_value = str(layout.threads)
            elif config.backend == "python":
                (repository / name / "1/model.py").write_text(_PLAIN_STEP)
                if name.endswith("_preprocess"):
                    config.instance_group[0].count = layout.instances * layout.threads
            (repository / name / CONFIG).write_text(text_format.MessageToString(config))
        server = Server(repository, backends={"onnxruntime": _HERE / "onnx_backend.py"})
        with _asking(server, ensemble) as served:
            yield served


@contextmanager
def eager_torchserve(layout: Layout) -> Iterator[Served]:
    settings = {
        "minWorkers": layout.instances,
        "maxWorkers": layout.instances,
        "batchSize": 8 // min(layout.instances, 2),
        "maxBatchDelay": 2,
        "startupTimeout": 300,
        "handler": {"threads": layout.threads, "checkpoint": str(shipped(DEFAULT_ENSEMBLE))},
    }
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder)
        (store / "model-config.yaml").write_text(json.dumps(settings))
        (store / PROPERTIES_FILE).write_text(f"max_request_size={2**26}\n")
        ModelArchiver.generate_model_archive(
            ModelArchiverConfig(
                model_name=DEFAULT_ENSEMBLE,
                version="1",
                handler=str(_HERE / "eager_handler.py"),
                config_file=str(store / "model-config.yaml"),
                export_path=folder,
            )
        )
        with _torchserve(store) as served:
            yield served


@contextmanager
def _asking(server: Server, ensemble: str) -> Iterator[Served]:
    with server, Client(server.http_url, ensemble, retries=0) as client:
        yield Served(lambda query: ask(client, query), server.pid)


@contextmanager
def _torchserve(store: Path) -> Iterator[Served]:
    with torchserve.running(store) as server, urllib3.PoolManager(maxsize=256) as pool:
        url = f"{server.url}/predictions/{DEFAULT_ENSEMBLE}"

        def post(query: Query) -> Report:
            reply = pool.request("POST", url, body=query.photo, headers=server.headers, timeout=120)
            if reply.status != 200:
                raise PlatewiseError(f"TorchServe answered {reply.status}: {reply.data[:200]!r}")
            report: Report = reply.json()
            return report

        yield Served(post, server.pid)


def _untuned_bundle(checkpoint: Path, runtime: Runtime) -> Path:
    """Cached for as long as Platewise's own export of the checkpoint is current."""
    [own] = bundles_for([], [checkpoint])
    name = f"{checkpoint.stem}-{runtime}"
    folder = CACHE / "peers" / f"{name}-{digest(Bundle.read(own).identity, _HERE / 'untuned.py')}"

    def fill(draft: Path) -> None:
        from platewise.loadtest.peers.untuned import write_onnx_fp32, write_openvino_int8

        log.info("Exporting the %s peer of %s", runtime, checkpoint.stem)
        for stale in folder.parent.glob(f"{name}-*"):
            shutil.rmtree(stale)
        (write_onnx_fp32 if runtime == "onnxruntime" else write_openvino_int8)(checkpoint, draft)

    return write_once(folder, fill)
