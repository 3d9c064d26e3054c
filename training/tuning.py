"""How much of a pretrained network trains: none of it, low-rank adapters, or all."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import PositiveInt
from torch import nn

from platewise.training.recipe import Settings


class Backbone(Settings):
    name: str
    """On Hugging Face, or a folder."""
    tuning: Literal["frozen", "lora", "full"] = "frozen"
    """A frozen backbone runs once for each view of a photo, and its features are cached."""
    lora_rank: PositiveInt = 8


class Tuned(nn.Module):
    """A pretrained network, which calls `tune` once it is built."""

    fully_tuned = False

    def tune(self, settings: Backbone) -> None:
        self.fully_tuned = settings.tuning == "full"
        self.requires_grad_(self.fully_tuned)
        if settings.tuning == "lora":
            from peft import LoraConfig, inject_adapter_in_model

            layers = [
                name
                for name, layer in self.named_modules()
                if isinstance(layer, nn.Linear)
                or (isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1))
            ]
            rank = settings.lora_rank
            inject_adapter_in_model(
                LoraConfig(r=rank, lora_alpha=rank, target_modules=layers), self
            )
        self.eval()

    def train(self, mode: bool = True) -> Self:
        # Frozen batch norms are not saved, so their statistics must not move.
        return super().train(mode and self.fully_tuned)


def merge_adapters(module: nn.Module) -> None:
    """Add each LoRA adapter into its layer, so that it costs nothing when served."""
    for name, layer in list(module.named_modules()):
        if hasattr(layer, "lora_A"):
            layer.merge()
            module.set_submodule(name, layer.get_submodule("base_layer"))
