"""Runs `tritonserver` with safe settings, and leaves nothing behind."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil
import urllib3

from platewise.errors import PlatewiseError
from platewise.export.engines import check_engines
from platewise.handlers.configs import ensembles, members, read_repository
from platewise.server import wheel
from platewise.server.processes import address, claim_ports, end, spawn

BINARY_VARIABLE = "PLATEWISE_TRITONSERVER"
KEY_VARIABLE = "PLATEWISE_OPERATOR_KEY"
KEY_HEADER = "operator-key"
RESTRICTED = "model-repository,shared-memory,logging,trace"
DRAIN_S = 30
BRIEFLY_S = 3
_NO_GPU = re.compile("CudaDriverHelper|unable to create stream")  # Harmless, on every CPU start.


def check_can_start(host: str, ports: Mapping[str, int]) -> None:
    """Fail now for what would otherwise fail after an export of some minutes."""
    if not os.environ.get(BINARY_VARIABLE):
        wheel.check_platform()
    claim_ports(host, ports)


class Server:
    """A Triton for some ensembles of a repository, or for all its models. Port 0 is any free one.

    `backends` adds Python-based backends, and `flags` are passed on. The server ends at the latest
    with the thread that started it.
    """

    def __init__(
        self,
        repository: Path,
        models: Sequence[str] | None = None,
        host: str = "127.0.0.1",
        http_port: int = 0,
        grpc_port: int = 0,
        metrics_port: int = 0,
        *,
        backends: Mapping[str, Path] | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        self.repository, self._models = repository.resolve(), models
        self.key = os.environ.get(KEY_VARIABLE) or secrets.token_urlsafe()
        if not re.fullmatch(r"[\w.+/-]+", self.key, re.ASCII):
            raise PlatewiseError(f"{KEY_VARIABLE} may hold only letters, digits and . _ + / -")
        wanted = {"http": http_port, "grpc": grpc_port, "metrics": metrics_port}
        ports = claim_ports(host, {f"--{service}-port": p for service, p in wanted.items()})
        http, grpc, metrics = (address(host, port) for port in ports)
        self.http_url, self.grpc_url = f"http://{http}", f"grpc://{grpc}"
        self.metrics_url = f"http://{metrics}/metrics"

        if binary := os.environ.get(BINARY_VARIABLE):
            self._command, self._environment = [binary], wheel.SINGLE_THREADED | os.environ
        else:
            self._command = [*wheel.command(backends), "--allow-gpu-metrics=false"]
            self._environment = wheel.environment()
        self._memory_prefix = f"platewise_{secrets.token_hex(6)}_"
        for service, port in zip(wanted, ports, strict=True):
            bracketed = f"[{host}]" if ":" in host and service != "http" else host
            self._command += [f"--{service}-address={bracketed}", f"--{service}-port={port}"]
        self._command += [
            f"--model-repository={self.repository}",
            "--model-control-mode=explicit",
            "--disable-auto-complete-config",
            f"--http-restricted-api={RESTRICTED}:{KEY_HEADER}={self.key}",
            f"--grpc-restricted-protocol={RESTRICTED}:{KEY_HEADER}={self.key}",
            f"--exit-timeout-secs={DRAIN_S}",
            f"--backend-config=shm-region-prefix-name={self._memory_prefix}",
            "--log-info=false",
            *flags,
        ]
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop(BRIEFLY_S)

    @property
    def pid(self) -> int:
        assert self._process, "The server is not running."
        return self._process.pid

    def start(self, timeout_s: float = 600) -> None:
        """Return once every model is ready, or raise with the reason why one is not."""
        configs = read_repository(self.repository)
        self.ensembles = list(self._models or ensembles(configs))
        names = [n for e in self._models or () for n in (*members(configs, e), e)] or list(configs)
        check_engines(self.repository, {name: configs[name] for name in names})
        self._scratch = Path(tempfile.mkdtemp(prefix="platewise-"))
        self._log_read = 0
        try:
            self._process = spawn(
                [*self._command, *(f"--load-model={name}" for name in names)],
                self._environment | {"TMPDIR": str(self._scratch)},
                self._scratch / "triton.log",
            )
            deadline = time.monotonic() + timeout_s
            while not self._ready():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise PlatewiseError(f"Triton did not start.\n{_causes(self.new_output())}")
                time.sleep(0.05)
            self.new_output()  # A good start logs only that there is no GPU.
        except BaseException:
            self.stop(grace_s=0)
            raise

    def stop(self, grace_s: float = DRAIN_S + 5) -> None:
        """Finish the requests in flight, then remove the processes and their shared memory.

        Triton also waits for HTTP clients to close their idle connections, for up to `DRAIN_S`.
        """
        process, self._process = self._process, None
        try:
            if process:
                end(process, grace_s)
        finally:
            for region in Path("/dev/shm").glob(f"{self._memory_prefix}*"):
                region.unlink(missing_ok=True)
            shutil.rmtree(self._scratch, ignore_errors=True)

    def new_output(self) -> str:
        """What Triton has logged since the last call."""
        with (self._scratch / "triton.log").open("rb") as file:
            file.seek(self._log_read)
            output = file.read()
        self._log_read += len(output)
        return output.decode(errors="replace")

    def casualty(self) -> str | None:
        """What has died, if anything. Triton itself reports a dead Python step as healthy."""
        assert self._process, "The server is not running."
        if self._process.poll() is not None:
            return f"Triton ended with status {self._process.returncode}"
        # Triton reaps a step that it unloads at once, and one that died never.
        with contextlib.suppress(psutil.NoSuchProcess):
            for step in psutil.Process(self.pid).children():
                if step.status() == psutil.STATUS_ZOMBIE:
                    time.sleep(1)
                    if step.status() == psutil.STATUS_ZOMBIE:
                        return f"The process of a step ({step.pid}) died"
        return None

    def _ready(self) -> bool:
        try:
            with urllib3.connection_from_url(self.http_url, retries=False, timeout=5) as pool:
                return pool.request("GET", "/v2/health/ready").status == 200
        except urllib3.exceptions.HTTPError:
            return False


def _causes(output: str) -> str:
    """The errors in Triton's log, each once and without its prefix."""
    errors = re.findall(r'^E\d{4} [^\]]*\] "?(.*?)"?$', output, re.MULTILINE)
    lines = [error.split("\\n")[0] for error in errors if not _NO_GPU.match(error)]
    return "\n".join(dict.fromkeys(lines or output.splitlines()[-10:]))
