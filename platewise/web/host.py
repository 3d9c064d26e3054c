"""Run the web app beside whatever else a process does."""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from platewise.errors import PlatewiseError


@contextmanager
def running(app: FastAPI, host: str, port: int) -> Iterator[str]:
    """Serve the app from a thread, and give its URL. Port 0 takes any free one."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise PlatewiseError(
            f"The web page cannot listen on {host}:{port}: {error.strerror}. "
            "Give another --web-port."
        ) from None
    # Otherwise a small reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app, log_level="error", access_log=False, server_header=False, timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
