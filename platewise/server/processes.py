"""Ports and child processes, for any server that Platewise starts."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from platewise.errors import PlatewiseError

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


def claim_ports(host: str, wanted: Mapping[str, int]) -> list[int]:
    """Check the port of each option, and find a free one for each 0.

    Triton would notice a busy port only after loading every model.
    """
    ports = []
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with contextlib.ExitStack() as held:
        for option, port in wanted.items():
            try:
                listener = held.enter_context(socket.create_server((host, port), family=family))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    raise PlatewiseError(
                        f"Port {port} is in use. Stop what holds it, or give another {option}."
                    ) from None
                raise PlatewiseError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
            ports.append(listener.getsockname()[1])
    return ports


def address(host: str, port: int) -> str:
    """Where a client on this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def end_with_parent() -> None:
    """Have Linux send this process SIGTERM once the thread that started it is gone."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def spawn(command: Sequence[str], env: Mapping[str, str], log: Path) -> subprocess.Popen[bytes]:
    """Start a server in a process group of its own, so that Ctrl-C reaches only its supervisor."""
    with log.open("ab") as output:
        return subprocess.Popen(
            command,
            env=env,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )


def end(process: subprocess.Popen[bytes], grace_s: float) -> None:
    """Let a spawned server finish its requests, then kill whatever is left of its group."""
    family = []
    with contextlib.suppress(psutil.NoSuchProcess):
        if process.poll() is None:
            family = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace_s)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        psutil.wait_procs(family, timeout=2)
