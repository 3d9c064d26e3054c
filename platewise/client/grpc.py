"""Triton's gRPC protocol, through tritonclient."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from tritonclient.grpc import InferenceServerClient, InferInput, aio
from tritonclient.utils import InferenceServerException

from platewise.client.endpoint import Endpoint, triton_inputs
from platewise.contract import Tensors

_CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # By default a channel waits from 1 to 120 s before it reconnects, which outlasts the retries.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_http_proxy", 0),  # As over HTTP, photos go only where the URL says.
]
# gRPC has one status for a server's refusal and for its own failure to reach the server.
_CONNECTION_FAILED = re.compile("connect|socket|resolv|broken pipe", re.IGNORECASE)


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = _connect(InferenceServerClient, endpoint)

    def infer(self, tensors: Tensors) -> Tensors:
        with _typed_errors(self._endpoint):
            return _outputs(_call(self._client, self._endpoint, tensors))

    def statistics(self) -> Any:
        with _typed_errors(self._endpoint):
            return self._client.get_inference_statistics(as_json=True, **_options(self._endpoint))

    def close(self) -> None:
        self._client.close()


class AsyncTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    @cached_property
    def _client(self) -> Any:
        # Made on first use, because a channel belongs to the event loop that is running.
        return _connect(aio.InferenceServerClient, self._endpoint)

    async def infer(self, tensors: Tensors) -> Tensors:
        with _typed_errors(self._endpoint):
            return _outputs(await _call(self._client, self._endpoint, tensors))

    async def close(self) -> None:
        await self._client.close()


def _connect(client: Any, endpoint: Endpoint) -> Any:
    parts = urlsplit(endpoint.url)
    return client(parts.netloc, ssl=parts.scheme == "grpcs", channel_args=_CHANNEL)


def _call(client: Any, endpoint: Endpoint, tensors: Tensors) -> Any:
    return client.infer(endpoint.model, triton_inputs(InferInput, tensors), **_options(endpoint))


def _options(endpoint: Endpoint) -> dict[str, Any]:
    headers = {name.lower(): value for name, value in endpoint.headers.items()}
    return {"client_timeout": endpoint.timeout_s, "headers": headers}


def _outputs(result: Any) -> Tensors:
    return {output.name: result.as_numpy(output.name) for output in result.get_response().outputs}


@contextmanager
def _typed_errors(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except InferenceServerException as error:
        match str(error.status()).removeprefix("StatusCode."):
            case "INVALID_ARGUMENT":
                raise endpoint.refusal(error.message()) from None
            case "CANCELLED":  # A replica that stops cancels the calls it holds.
                raise endpoint.unreachable() from error
            case "UNAVAILABLE" if _CONNECTION_FAILED.search(error.message()):
                raise endpoint.unreachable() from error
            case "UNAVAILABLE":
                raise endpoint.unavailable(error.message()) from None
            case "DEADLINE_EXCEEDED":
                raise endpoint.timeout() from None
        raise endpoint.failure(error.message()) from None
