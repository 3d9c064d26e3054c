"""Clients for a Platewise server, over HTTP or gRPC. They need only the base install."""

from __future__ import annotations

import asyncio
import random
import threading
from collections.abc import Iterator, Mapping
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

from platewise.client.endpoint import Endpoint, ServerError, UnavailableError, UnreachableError
from platewise.contract import DEFAULT_ENSEMBLE, Tensors
from platewise.query import File, Query, ask, read_file, report_of
from platewise.report import Report

if TYPE_CHECKING:
    from platewise.client import grpc, http

__all__ = ["AsyncClient", "Client", "ServerError", "UnavailableError", "UnreachableError"]

FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 2.0


class Client:
    """Asks one model on one server. Threads may share a client.

    `url` is `http://host:port` or `grpc://host:port`, or `https` or `grpcs` for TLS. A request is
    sent again, up to `retries` times, only if the server was unavailable or the connection was
    lost. `timeout_s` bounds each attempt, and `headers` go with each.
    """

    def __init__(
        self,
        url: str,
        model: str = DEFAULT_ENSEMBLE,
        *,
        timeout_s: float = 60,
        retries: int = 6,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        endpoint = Endpoint(url, model, timeout_s, headers or {})
        self._transport: http.Transport | grpc.Transport = _protocol(endpoint).Transport(endpoint)
        self._retries = retries
        self._closed = threading.Event()

    def analyze(
        self,
        photo: File | None = None,
        *,
        camera: str | None = None,
        caption: str | None = None,
        ingredients: str | None = None,
        weight_g: float | None = None,
        depth: File | None = None,
    ) -> Report:
        """The report for a photo, given as a path, bytes or a binary file.

        Raises `InputError` for a wrong input, and `ServerError` for any other failure.
        """
        query = Query(read_file(photo), camera, caption, ingredients, weight_g, read_file(depth))
        return ask(self, query)

    def infer(self, tensors: Tensors, /) -> Tensors:
        """Every output tensor for these inputs, both with their batch dimension."""
        for pause_s in _pauses(self._retries):
            try:
                return self._transport.infer(tensors)
            except UnavailableError:
                if self._closed.wait(pause_s):
                    raise
        return self._transport.infer(tensors)

    def statistics(self) -> dict[str, Any]:
        """Triton's counts and durations for every model. Over gRPC the numbers are strings."""
        return dict(self._transport.statistics())

    def close(self) -> None:
        """Release the connections, and end the retries of any thread that is still waiting."""
        self._closed.set()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio. Tasks on one event loop may share it."""

    def __init__(
        self,
        url: str,
        model: str = DEFAULT_ENSEMBLE,
        *,
        timeout_s: float = 60,
        retries: int = 6,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        endpoint = Endpoint(url, model, timeout_s, headers or {})
        self._transport: http.AsyncTransport | grpc.AsyncTransport
        self._transport = _protocol(endpoint).AsyncTransport(endpoint)
        self._retries = retries

    async def analyze(
        self,
        photo: File | None = None,
        *,
        camera: str | None = None,
        caption: str | None = None,
        ingredients: str | None = None,
        weight_g: float | None = None,
        depth: File | None = None,
    ) -> Report:
        """As `Client.analyze`. Files are read off the event loop."""
        query = await asyncio.to_thread(
            lambda: Query(
                read_file(photo), camera, caption, ingredients, weight_g, read_file(depth)
            )
        )
        return report_of(await self.infer(query.tensors()))

    async def infer(self, tensors: Tensors, /) -> Tensors:
        for pause_s in _pauses(self._retries):
            try:
                return await self._transport.infer(tensors)
            except UnavailableError:
                await asyncio.sleep(pause_s)
        return await self._transport.infer(tensors)

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _protocol(endpoint: Endpoint) -> ModuleType:
    return import_module(f"{__name__}.{'grpc' if endpoint.is_grpc else 'http'}")


def _pauses(retries: int) -> Iterator[float]:
    """Doubling pauses, jittered so that clients refused together do not return together."""
    pause_s = FIRST_PAUSE_S
    for _ in range(retries):
        yield pause_s * random.uniform(0.5, 1)
        pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
