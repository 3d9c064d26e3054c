"""Reading a model repository's `config.pbtxt` files, with Triton's own protobuf."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from platewise.errors import PlatewiseError
from platewise.handlers.step import TICKET

Config: TypeAlias = Any  # A ModelConfig, whose generated class has no type stubs.
CONFIG = "config.pbtxt"


def read_config(folder: Path) -> Config:
    try:
        return text_format.Parse((folder / CONFIG).read_text(), ModelConfig())
    except text_format.ParseError as error:
        raise PlatewiseError(f"{folder / CONFIG}: {error}") from None


def read_repository(repository: Path) -> dict[str, Config]:
    configs = {p.parent.name: read_config(p.parent) for p in sorted(repository.glob(f"*/{CONFIG}"))}
    if not configs:
        raise PlatewiseError(
            f"{repository} is not a model repository. Write one with `platewise export --out`."
        )
    return configs


def parameters(config: Config) -> dict[str, str]:
    return {key: value.string_value for key, value in config.parameters.items()}


def ensembles(configs: dict[str, Config]) -> list[str]:
    return [name for name, config in configs.items() if config.platform == "ensemble"]


def members(configs: dict[str, Config], ensemble: str) -> dict[str, Config]:
    """The models that an exported ensemble runs, including those that a step calls through BLS."""
    if ensemble not in ensembles(configs):
        held = ", ".join(ensembles(configs)) or "no ensemble"
        raise PlatewiseError(f"The repository has no model named {ensemble!r}. It holds: {held}.")
    return {n: c for n, c in configs.items() if parameters(c).get("ensemble") == ensemble}


def is_admission(config: Config) -> bool:
    return [tensor.name for tensor in config.output] == [TICKET]


def live_version(config: Config) -> int:
    versions = config.version_policy.specific.versions
    if not versions:
        raise PlatewiseError(
            f"{config.name} has a config but no exported version. Run `platewise export`."
        )
    return int(max(versions))
