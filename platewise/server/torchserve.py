"""Runs TorchServe on loopback, for the tests and the benchmark."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import urllib3

from platewise.errors import PlatewiseError
from platewise.export.torchserve import PROPERTIES_FILE
from platewise.server.processes import claim_ports, end, spawn

_ADDRESSES = ("inference_address", "management_address", "metrics_address")
_PORTS = ("grpc_inference_port", "grpc_management_port")


@dataclass(frozen=True)
class TorchServe:
    url: str
    """POST to `{url}/predictions/{model}`."""
    headers: dict[str, str]
    """The inference token, as a request carries it."""
    pid: int


@contextlib.contextmanager
def running(store: Path, timeout_s: float = 300) -> Iterator[TorchServe]:
    """Serve every archive of a model store on free ports, with the store's own properties."""
    names = (*_ADDRESSES, *_PORTS)
    ports = dict(zip(names, claim_ports("127.0.0.1", dict.fromkeys(names, 0)), strict=True))
    settings = {n: f"http://127.0.0.1:{p}" if n in _ADDRESSES else str(p) for n, p in ports.items()}
    with tempfile.TemporaryDirectory(prefix="platewise-") as name:
        scratch = Path(name)
        lines = [f"{key}={value}" for key, value in settings.items()]
        own = (store / PROPERTIES_FILE).read_text()
        (scratch / PROPERTIES_FILE).write_text("\n".join([own, *lines, ""]))
        programs = Path(sys.executable).parent
        command = [str(programs / "torchserve"), "--start", "--foreground", "--no-config-snapshots"]
        command += [f"--ts-config={PROPERTIES_FILE}", f"--model-store={store.resolve()}"]
        process = spawn(
            [*command, "--models=all"],
            {**os.environ, "TMPDIR": name, "TEMP": name},
            scratch / "output.log",
        )
        try:
            deadline = time.monotonic() + timeout_s
            models = [archive.stem for archive in store.glob("*.mar")]
            while not (token := _token(scratch, settings["management_address"], models)):
                if process.poll() is not None or time.monotonic() > deadline:
                    output = (scratch / "output.log").read_text(errors="replace")
                    raise PlatewiseError(f"TorchServe did not start.\n{output[-3000:]}")
                time.sleep(0.2)
            yield TorchServe(settings["inference_address"], _bearer(token), process.pid)
        finally:
            end(process, grace_s=5)


def _token(scratch: Path, management: str, models: list[str]) -> str | None:
    """The key to inference, once every worker is ready."""
    try:
        keys = json.loads((scratch / "key_file.json").read_bytes())
        for model in models:
            url, headers = f"{management}/models/{model}", _bearer(keys["management"]["key"])
            response = urllib3.request("GET", url, headers=headers, retries=False, timeout=5)
            workers = response.json()[0]["workers"] if response.status == 200 else []
            if {worker["status"] for worker in workers} != {"READY"}:
                return None
    except (FileNotFoundError, json.JSONDecodeError, urllib3.exceptions.HTTPError):
        return None
    return str(keys["inference"]["key"])


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
