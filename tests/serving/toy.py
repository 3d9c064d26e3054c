"""A toy ensemble with answers that are known beforehand, in the shape of the real ones.

For a photo of one colour, NUTRITION is `scale` × (red, green, blue, 255, a caption's length).
"""

import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import urllib3
from PIL import Image
from torch import nn

from platewise.export import versions
from platewise.export.convert import convert
from platewise.query import Query
from platewise.training.graph import Graph
from tests.serving import toy_steps

REVIEWED = Path(__file__).with_name("toy_repository")

# Triton's Python ignores PYTHONPATH, and finds the steps among the assets, under this name.
sys.modules["toy_steps"] = toy_steps


class Backbone(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.linear = nn.Linear(3, 4)
        self.linear.weight.data = scale * torch.eye(4, 3)
        self.linear.bias.data = scale * torch.tensor([0.0, 0, 0, 255])

    def forward(self, pixels):
        return (self.linear(pixels.float().mean((1, 2))),)


class Heads(nn.Module):
    def forward(self, features, text):
        return (torch.cat([features, text], dim=1),)


class Text(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.table = nn.Embedding.from_pretrained(scale * torch.arange(8.0)[:, None])

    def forward(self, ids):
        return (self.table(ids)[:, 0],)


@dataclass
class Toy:
    scale: float = 1
    delay_s: float = 0
    ensemble = "toy"

    def graphs(self):
        pixels = {"PIXELS": torch.zeros(2, 32, 32, 3, dtype=torch.uint8)}
        fused = {"FEATURES": torch.ones(2, 4), "TEXT": torch.ones(2, 1)}
        ids = {"IDS": torch.tensor([[1], [5]], dtype=torch.int32)}
        return {
            "toy_backbone": Graph(Backbone(self.scale), pixels, ("FEATURES",)),
            "toy_heads": Graph(Heads(), fused, ("TOTALS",)),
            "toy_text": Graph(Text(self.scale), ids, ("TEXT",)),
        }

    def assets(self):
        return {
            "settings.json": json.dumps(vars(self)).encode(),
            "toy_steps.py": Path(toy_steps.__file__).read_bytes(),
        }

    def bundle(self, folder, device="cpu"):
        convert(self, folder, device)
        return folder


def export(bundle, repository):
    return versions.add(bundle, repository, reviewed=REVIEWED)


def photo(colour=(10, 20, 30)):
    file = io.BytesIO()
    Image.new("RGB", (32, 32), colour).save(file, "PNG")
    return file.getvalue()


def request(colour=(10, 20, 30), caption=None):
    return Query(photo(colour), caption=caption).tensors()


def batch(*photos):
    return {"PHOTO": np.array(photos, dtype=object)[:, None]}


def counts(server, model):
    """How many items a model has answered, and in how many passes."""
    url = f"{server.http_url}/v2/models/{model}/stats"
    (stats,) = urllib3.request("GET", url, headers={"Connection": "close"}).json()["model_stats"]
    return stats["inference_count"], stats["execution_count"]
