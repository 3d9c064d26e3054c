"""Where a client sends its requests, and what can go wrong there."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from tritonclient.utils import np_to_triton_dtype

from platewise.contract import Tensors
from platewise.errors import InputError, PlatewiseError

_PREAMBLE = re.compile(r"^(in ensemble '[^']*', |\[request id: [^]]*\] )+")
# A replica that is starting or draining knows the model, but has not got it loaded.
_NOT_LOADED = re.compile(r"(has no available versions|is not at ready state)$")


class ServerError(PlatewiseError):
    """The request failed through no fault of its inputs."""


class UnavailableError(ServerError):
    """The server is overloaded, starting or out of reach. The same request may succeed later."""


class UnreachableError(UnavailableError):
    """No connection could be made, or it was lost before the reply."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    timeout_s: float
    headers: Mapping[str, str] = field(repr=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https", "grpc", "grpcs") and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not parts.hostname:
            raise InputError(
                f"{self.url!r} is not a server's URL. Give http://host:port or grpc://host:port."
            )

    @property
    def is_grpc(self) -> bool:
        return urlsplit(self.url).scheme.startswith("grpc")

    def refusal(self, reason: str) -> PlatewiseError:
        """The error for a 400 or INVALID_ARGUMENT, which Triton also gives for a missing model."""
        reason = _PREAMBLE.sub("", reason)
        if reason.startswith("Request for unknown model"):
            return self.failure(reason)
        if "unexpected deadlock" in reason:  # How Triton reports an input that no one sent.
            return InputError(f"{self.model} needs an input that was not sent, such as the photo.")
        return InputError(reason)

    def failure(self, reason: str) -> ServerError:
        if _NOT_LOADED.search(reason):
            return self.unavailable(reason)
        return ServerError(f"{self.url} could not answer: {reason}")

    def unavailable(self, reason: str) -> UnavailableError:
        return UnavailableError(f"{self.url} is unavailable: {reason}")

    def unreachable(self) -> UnreachableError:
        # gRPC reports a certificate that it does not trust as any other failure to connect.
        trust = ", with a trusted certificate" if self.url.startswith("grpcs") else ""
        return UnreachableError(
            f"The connection to {self.url} failed. Is the server running there{trust}?"
        )

    def timeout(self) -> ServerError:
        return self.failure(f"no reply within {self.timeout_s:g} s")


def triton_inputs(infer_input: Any, tensors: Tensors) -> list[Any]:
    """The tensors as instances of either protocol's `InferInput`."""
    return [
        infer_input(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in tensors.items()
    ]
