"""Switches a running Triton to another version of an ensemble, failing and mixing no answer."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import urllib3
from google.protobuf import json_format

from platewise.errors import PlatewiseError
from platewise.export.versions import configs_of
from platewise.handlers.configs import Config
from platewise.server.launch import KEY_HEADER, KEY_VARIABLE

_QUIET_S = 2.0


def roll_out(repository: Path, ensemble: str, version: int, url: str, key: str) -> None:
    """`repository` is the folder that the server at `url` reads, or a copy of it.

    The steps load the new version beside the old. The ensemble then changes all its pins at once,
    and the old steps go when the requests that had started on them are done.
    """
    control = _Control(url, key)
    served = int(max(control.get(f"models/{ensemble}")["versions"], key=int))
    *steps, switch = configs_of(repository, ensemble, version).values()
    if served != version:
        *old_steps, _ = configs_of(repository, ensemble, served).values()
        if [_interface(step) for step in old_steps] != [_interface(step) for step in steps]:
            raise PlatewiseError(
                f"Versions {served} and {version} of {ensemble} differ in their tensors or their "
                "precision, and Triton has one config for both. Restart the server to switch."
            )
        for step in steps:
            control.load(step, [served, version])
        control.load(switch, [version])
        control.wait_until_idle([step.name for step in steps], served)
    for step in steps:
        control.load(step, [version])


def _interface(config: Config) -> object:
    hint = config.parameters.get("INFERENCE_PRECISION_HINT")
    return config.name, config.max_batch_size, list(config.input), list(config.output), hint


class _Control:
    def __init__(self, url: str, key: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise PlatewiseError(f"A rollout needs the server's http:// address, not {url}.")
        self._url, self._headers = url.rstrip("/"), {KEY_HEADER: key, "Connection": "close"}

    def get(self, path: str) -> Any:
        return self._request("GET", path).json()

    def load(self, config: Config, versions: list[int]) -> None:
        config.version_policy.specific.versions[:] = versions
        text = json_format.MessageToJson(config, preserving_proto_field_name=True)
        self._request(
            "POST", f"repository/models/{config.name}/load", {"parameters": {"config": text}}
        )

    def wait_until_idle(self, steps: list[str], version: int) -> None:
        """Unloading spares requests in a queue, but not the BLS calls they have yet to make."""

        def counts() -> list[object]:
            paths = (f"models/{step}/versions/{version}/stats" for step in steps)
            return [self.get(path)["model_stats"][0]["execution_count"] for path in paths]

        before = None
        deadline = time.monotonic() + 60
        while (now := counts()) != before and time.monotonic() < deadline:
            before = now
            time.sleep(_QUIET_S)

    def _request(self, method: str, path: str, body: object = None) -> urllib3.BaseHTTPResponse:
        try:
            response = urllib3.request(
                method,
                f"{self._url}/v2/{path}",
                json=body,
                headers=self._headers,
                retries=False,
                timeout=urllib3.Timeout(connect=10, read=600),
            )
        except urllib3.exceptions.HTTPError as error:
            raise PlatewiseError(f"Cannot reach Triton at {self._url}: {error}") from None
        if response.status == 403:
            raise PlatewiseError(f"Set {KEY_VARIABLE} to the key that the server was started with.")
        if response.status != 200:
            raise PlatewiseError(f"Triton refused {path}: {response.data.decode(errors='replace')}")
        return response
