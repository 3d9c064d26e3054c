"""A trained model as one safetensors file. Frozen backbones are named in it, not stored."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from platewise.errors import InputError
from platewise.storage import replacing
from platewise.training.graph import Servable
from platewise.training.registry import servable

FORMAT_VERSION = 1
DESCRIPTIONS = ("recipe", "preprocessing", "vocabulary", "scores")


@dataclass(frozen=True)
class Checkpoint:
    recipe: dict[str, Any]
    tensors: dict[str, Tensor]
    preprocessing: dict[str, Any] = field(default_factory=dict)
    vocabulary: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)

    def part(self, name: str) -> dict[str, Tensor]:
        """The tensors that `prefixed(name, ...)` stored."""
        return {
            key.removeprefix(f"{name}."): tensor
            for key, tensor in self.tensors.items()
            if key.startswith(f"{name}.")
        }

    def write(self, path: Path) -> None:
        described = {name: getattr(self, name) for name in DESCRIPTIONS}
        # One key, because safetensors orders several at random and equal runs would then differ.
        metadata = {"platewise": json.dumps({"format_version": FORMAT_VERSION, **described})}
        with replacing(path) as partial:
            tensors = {name: tensor.contiguous() for name, tensor in self.tensors.items()}
            partial.write_bytes(save(tensors, metadata))

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        """`path` is the file, or the folder of the run that wrote it."""
        path = path / "model.safetensors" if path.is_dir() else path
        try:
            with safe_open(path, framework="pt") as file:
                described = json.loads((file.metadata() or {})["platewise"])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except FileNotFoundError:
            raise InputError(f"There is no checkpoint at {path}.") from None
        except (SafetensorError, KeyError, ValueError):
            raise InputError(f"{path} is not a checkpoint from `platewise train`.") from None
        if (version := described.pop("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"{path} is in format {version}, and this Platewise reads {FORMAT_VERSION}."
            )
        return cls(tensors=tensors, **described)


def load_model(path: Path) -> Servable:
    """A checkpoint's model with its backbones attached, ready for inference."""
    return servable(Checkpoint.read(path))


def trained_state(module: nn.Module) -> dict[str, Tensor]:
    """The state that training can change: all but frozen parameters and their layers' buffers."""
    frozen = {name for name, weight in module.named_parameters() if not weight.requires_grad}
    frozen_layers = {name.rpartition(".")[0] for name in frozen}
    frozen |= {
        name for name, _ in module.named_buffers() if name.rpartition(".")[0] in frozen_layers
    }
    return {name: tensor for name, tensor in module.state_dict().items() if name not in frozen}


def restore(module: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Load a `trained_state`. Anything missing is an error, as it would be served untrained."""
    if different := trained_state(module).keys() ^ state.keys():
        raise InputError(f"The checkpoint does not fit its model, at {min(different)}. Retrain it.")
    module.load_state_dict(state, strict=False)


def halved(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Matrices in FP16. Vectors are small and hold the scales and variances, so they stay."""
    return {
        name: tensor.half() if tensor.dim() > 1 and tensor.dtype == torch.float32 else tensor
        for name, tensor in state.items()
    }


def prefixed(name: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{name}.{key}": tensor for key, tensor in tensors.items()}
