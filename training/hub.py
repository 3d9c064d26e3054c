"""Where pretrained backbones come from: Hugging Face, or a folder of the user's."""

from __future__ import annotations

import os
from pathlib import Path

from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import HFValidationError

from platewise.errors import PlatewiseError

# The client would otherwise describe this machine's software in each request.
constants.HF_HUB_DISABLE_TELEMETRY = True

FOLDER_VARIABLE = "PLATEWISE_BACKBONES"
FILES = ["config.json", "*_config.json", "model.safetensors", "tokenizer.json", "*.model"]


def resolve(name: str) -> Path:
    """The folder of a backbone: `name` itself, `$PLATEWISE_BACKBONES/name`, or a download."""
    for folder in (Path(name).expanduser(), Path(os.environ.get(FOLDER_VARIABLE, ""), name)):
        if (folder / "config.json").is_file():
            return folder.resolve()
    try:
        folder = Path(snapshot_download(name, allow_patterns=FILES))
    except (OSError, HFValidationError) as error:
        raise _unavailable(name, str(error).strip().splitlines()[0]) from error
    if not (folder / "model.safetensors").is_file():
        raise _unavailable(name, "it has no model.safetensors")
    return folder


def _unavailable(name: str, reason: str) -> PlatewiseError:
    return PlatewiseError(
        f"The backbone {name} is not a folder with a config.json, and Hugging Face did not supply "
        f"it ({reason}). Without a network, copy it to DIR/{name} and set {FOLDER_VARIABLE}=DIR."
    )
