"""Triton's HTTP protocol.

tritonclient encodes and decodes the tensors. Its own HTTP client is bound to one thread and
reports no lost connection as such, so urllib3 and aiohttp carry the bytes.
"""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import urllib3
from tritonclient.http import InferenceServerClient, InferInput

from platewise.client.endpoint import Endpoint, triton_inputs
from platewise.contract import Tensors
from platewise.errors import PlatewiseError

if TYPE_CHECKING:
    import aiohttp

_JSON_LENGTH = "Inference-Header-Content-Length"
_CONNECTIONS = 256


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._pool = urllib3.PoolManager(
            maxsize=_CONNECTIONS, retries=False, timeout=endpoint.timeout_s
        )

    def infer(self, tensors: Tensors) -> Tensors:
        reply = self._send("POST", *_request(self._endpoint, tensors))
        return _outputs(self._endpoint, reply.status, reply.headers, reply.data)

    def statistics(self) -> Any:
        reply = self._send("GET", f"{_models(self._endpoint)}/stats", None, self._endpoint.headers)
        if reply.status != HTTPStatus.OK:
            raise _error(self._endpoint, reply.status, reply.data)
        return reply.json()

    def _send(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str]
    ) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.request(method, url, body=body, headers=headers)
        except urllib3.exceptions.ReadTimeoutError:
            raise self._endpoint.timeout() from None
        except urllib3.exceptions.SSLError as error:
            raise self._endpoint.failure(str(error)) from None
        except urllib3.exceptions.HTTPError as error:
            raise self._endpoint.unreachable() from error

    def close(self) -> None:
        self._pool.clear()


class AsyncTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        import aiohttp

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=_CONNECTIONS),
            timeout=aiohttp.ClientTimeout(total=self._endpoint.timeout_s),
        )

    async def infer(self, tensors: Tensors) -> Tensors:
        import aiohttp  # A tenth of a second that the blocking client need not pay.

        url, body, headers = _request(self._endpoint, tensors)
        try:
            async with self._session.post(
                url, data=io.BytesIO(body), headers=headers, allow_redirects=False
            ) as reply:
                content = await reply.read()
        except TimeoutError:
            raise self._endpoint.timeout() from None
        except aiohttp.ClientSSLError as error:
            raise self._endpoint.failure(str(error)) from None
        except aiohttp.ClientError as error:
            raise self._endpoint.unreachable() from error
        return _outputs(self._endpoint, reply.status, reply.headers, content)

    async def close(self) -> None:
        await self._session.close()


def _models(endpoint: Endpoint) -> str:
    return f"{endpoint.url.rstrip('/')}/v2/models"


def _request(endpoint: Endpoint, tensors: Tensors) -> tuple[str, bytes, dict[str, str]]:
    url = f"{_models(endpoint)}/{quote(endpoint.model, safe='')}/infer"
    body, json_length = InferenceServerClient.generate_request_body(
        triton_inputs(InferInput, tensors)
    )
    return url, body, {**endpoint.headers, _JSON_LENGTH: str(json_length or len(body))}


def _outputs(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: bytes) -> Tensors:
    if status == HTTPStatus.OK and _JSON_LENGTH in headers:
        result = InferenceServerClient.parse_response_body(
            body, header_length=int(headers[_JSON_LENGTH])
        )
        return {o["name"]: result.as_numpy(o["name"]) for o in result.get_response()["outputs"]}
    raise _error(endpoint, status, body)


def _error(endpoint: Endpoint, status: int, body: bytes) -> PlatewiseError:
    try:
        reason = str(json.loads(body.decode(errors="replace"))["error"])
    except (ValueError, LookupError, TypeError):
        reason = f"HTTP {status}, and not from Triton"
    if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
        return endpoint.refusal(reason)
    # A load balancer answers 502 when it has lost its connection to a replica.
    if status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.BAD_GATEWAY):
        return endpoint.unavailable(reason)
    return endpoint.failure(reason)
