"""The outputs of a frozen backbone, computed once and then memory-mapped from the cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from platewise.errors import InputError
from platewise.training.cache import cache_entry, fingerprint
from platewise.training.views import Photos, View


def cached_outputs(module: nn.Module, key: str, inputs: Dataset[Any]) -> tuple[Tensor, ...]:
    """Each output of `module(*row)` over all rows of `inputs`, in FP16.

    `key` must differ whenever the module or the inputs do.
    """

    def compute(into: Path) -> None:
        device = PartialState().device
        rows, done = len(inputs), 0  # type: ignore[arg-type]
        if not rows:
            raise InputError("The data set has no examples to train on.")
        # A generator of its own, so that a cold cache and a warm one leave the same seed behind.
        batches = DataLoader(inputs, batch_size=32, generator=torch.Generator())
        arrays: list[np.memmap[Any, Any]] = []
        module.to(device).eval()
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, fast_bf16(device)):
            for batch in track(batches, "Features", console=Console(stderr=True), transient=True):
                result = module(*(tensor.to(device) for tensor in batch))
                outputs = result if isinstance(result, tuple) else (result,)
                arrays = (
                    arrays
                    or [
                        np.lib.format.open_memmap(  # type: ignore[no-untyped-call]
                            into / f"{number:02}.npy", "w+", np.float16, (rows, *output.shape[1:])
                        )
                        for number, output in enumerate(outputs)
                    ]
                )
                for array, output in zip(arrays, outputs, strict=True):
                    array[done : done + len(output)] = output.half().cpu().numpy()
                done += len(batch[0])
        module.cpu()

    files = sorted(cache_entry("features", key, compute).iterdir())
    return tuple(torch.from_numpy(np.load(file, mmap_mode="c")) for file in files)


def photo_features(
    module: nn.Module,
    key: str,
    photos: Sequence[Path],
    size: tuple[int, int],
    view: Callable[[Tensor], Tensor] = View(),  # noqa: B008
) -> tuple[Tensor, ...]:
    """`key` names the module. `view` is named by its `repr`, so make it a frozen dataclass."""
    key = repr((key, size, view, fingerprint(photos)))
    return cached_outputs(module, key, Photos(photos, size, view))


def fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
