"""Keeps a server going until it is told to stop."""

from __future__ import annotations

import logging
import signal
import time
from collections import deque

from platewise.errors import PlatewiseError
from platewise.server.launch import Server

log = logging.getLogger(__name__)

_RESTARTS, _WITHIN_S = 3, 300


class Terminated(BaseException):
    """SIGTERM arrived. It unwinds the main thread as Ctrl-C does."""


def raise_on_termination() -> None:
    def handler(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)
        raise Terminated

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, handler)


def supervise(server: Server) -> None:
    """Pass Triton's log on, and restart it when it or one of its steps dies."""
    restarts: deque[float] = deque(maxlen=_RESTARTS)
    while True:
        time.sleep(0.5)
        casualty = server.casualty()
        if output := server.new_output().rstrip():
            log.warning("%s", output)
        if casualty:
            if len(restarts) == _RESTARTS and time.monotonic() - restarts[0] < _WITHIN_S:
                raise PlatewiseError(f"{casualty}, after {_RESTARTS} recent restarts. Giving up.")
            restarts.append(time.monotonic())
            log.warning("%s. Restarting Triton.", casualty)
            server.stop(grace_s=0)
            server.start()
            log.info("Triton is ready again.")
