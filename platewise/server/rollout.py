"""Switches a running Triton to another version of an ensemble, failing and mixing no answer."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

import urllib3

from platewise.errors import PlatewiseError
from platewise.export.versions import configs_of, make_live, write_config
from platewise.handlers.configs import Config, parameters
from platewise.server.launch import KEY_HEADER, KEY_VARIABLE

_QUIET_S = 2.0


def roll_out(repository: Path, ensemble: str, version: int, urls: Sequence[str], key: str) -> None:
    """Switch the servers at `urls`, which all read `repository`.

    The steps load the new version beside the old. The ensemble then changes all its pins at once,
    and the old steps go when the requests that had started on them are done. Each stage goes
    through the files, because Triton reads the steps' configs again as it loads an ensemble.
    """
    *steps, switch = configs_of(repository, ensemble, version).values()
    servers = [_Control(url, key) for url in urls]
    served = {server: server.version(ensemble) for server in servers}
    old = sorted(set(served.values()) - {version})
    for other in old:
        *old_steps, _ = configs_of(repository, ensemble, other).values()
        if list(map(_interface, old_steps)) != list(map(_interface, steps)):
            raise PlatewiseError(
                f"Versions {other} and {version} of {ensemble} differ in their tensors or their "
                "precision, and Triton has one config for both. Restart the server to switch."
            )

    def load(configs: list[Config], versions: list[int]) -> None:
        for config in configs:
            config.version_policy.specific.versions[:] = versions
            write_config(repository, config)
            for server in servers:
                server.load(config.name)

    if old:
        try:
            load(steps, [*old, version])
        except PlatewiseError:
            make_live(repository, ensemble, old[-1])  # Or a restart would meet the same failure.
            raise
        load([switch], [version])
        for server, was in served.items():
            if was != version:
                server.wait_until_idle([step.name for step in steps], was)
    load([*steps, switch], [version])
    for server in servers:
        if server.version(ensemble) != version:
            raise PlatewiseError(f"{server.url} did not switch. Does it read {repository}?")


def _interface(config: Config) -> object:
    hint = parameters(config).get("INFERENCE_PRECISION_HINT")
    return config.name, config.max_batch_size, list(config.input), list(config.output), hint


class _Control:
    def __init__(self, url: str, key: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise PlatewiseError(f"A rollout needs the server's http:// address, not {url}.")
        self.url, self._headers = url.rstrip("/"), {KEY_HEADER: key, "Connection": "close"}

    def version(self, ensemble: str) -> int:
        ready = self._request("POST", "repository/index", {"ready": True}).json()
        versions = [int(model["version"]) for model in ready if model["name"] == ensemble]
        if not versions:
            raise PlatewiseError(f"{self.url} does not serve {ensemble}.")
        return max(versions)

    def load(self, model: str) -> None:
        self._request("POST", f"repository/models/{model}/load")

    def wait_until_idle(self, steps: list[str], version: int) -> None:
        """Unloading spares requests in a queue, but not the BLS calls they have yet to make."""

        def counts() -> list[object]:
            paths = (f"models/{step}/versions/{version}/stats" for step in steps)
            answers = (self._request("GET", path).json() for path in paths)
            return [answer["model_stats"][0]["execution_count"] for answer in answers]

        before = None
        deadline = time.monotonic() + 60
        while (now := counts()) != before and time.monotonic() < deadline:
            before = now
            time.sleep(_QUIET_S)

    def _request(self, method: str, path: str, body: object = None) -> urllib3.BaseHTTPResponse:
        try:
            response = urllib3.request(
                method,
                f"{self.url}/v2/{path}",
                json=body,
                headers=self._headers,
                retries=False,
                timeout=urllib3.Timeout(connect=10, read=600),
            )
        except urllib3.exceptions.HTTPError as error:
            raise PlatewiseError(f"Cannot reach Triton at {self.url}: {error}") from None
        if response.status == 403:
            raise PlatewiseError(f"Set {KEY_VARIABLE} to the key that the server was started with.")
        if response.status != 200:
            raise PlatewiseError(f"Triton refused {path}: {response.data.decode(errors='replace')}")
        return response
