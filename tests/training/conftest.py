"""Tiny random backbones and rendered data sets. They test code, and say nothing of accuracy."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

COLOURS = {"tomato soup": (200, 40, 30), "pea soup": (60, 170, 50), "pumpkin soup": (240, 160, 20)}
WORDS = {"tomato soup": "tomato", "pea soup": "pea", "pumpkin soup": "pumpkin"}
KCAL_PER_G = {"tomato soup": 0.5, "pea soup": 1.0, "pumpkin soup": 1.5}


@pytest.fixture(scope="package", autouse=True)
def own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("platewise.training.cache.CACHE", folder)
        yield folder


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    import timm
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import AutoModel, BertConfig, Dinov2Config, ViTConfig

    root = tmp_path_factory.mktemp("backbones")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "soup", "my", "best", *WORDS.values()]
    configs = {
        "dinov2": Dinov2Config(**sizes, image_size=48, patch_size=8, mlp_ratio=2),
        "vit": ViTConfig(**sizes, image_size=32, patch_size=8, intermediate_size=64),
        "bert": BertConfig(**sizes, intermediate_size=64, vocab_size=len(vocabulary)),
    }
    for name, config in configs.items():
        AutoModel.from_config(config).save_pretrained(root / name)
        normalisation = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
        (root / name / "preprocessor_config.json").write_text(json.dumps(normalisation))
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(vocabulary)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", None, [("[CLS]", 2)])
    tokenizer.save(str(root / "bert/tokenizer.json"))
    timm.models._hub.save_for_hf(
        timm.create_model("test_resnet"), root / "cnn", safe_serialization=True
    )
    return root


@pytest.fixture(scope="session")
def plates(tmp_path_factory):
    """Cylinders of soup from above. Their height shows in the depth map and not in the photo."""
    folder, random = tmp_path_factory.mktemp("plates"), np.random.default_rng(0)
    distance = np.hypot(*(np.mgrid[:32, :32] - 15.5))
    rows = []
    for number in range(120):
        dish = list(COLOURS)[number % 3]
        food, height_mm = distance < random.uniform(10, 13), random.uniform(10, 90)
        depth = np.where(food, 3600 - 10 * height_mm, 3600) * (random.random((32, 32)) > 0.15)
        Image.fromarray(depth.astype(np.uint16)).save(folder / f"{number}_depth.png")
        photo = np.where(food[..., None], COLOURS[dish], 230).astype(np.uint8)
        Image.fromarray(photo).save(folder / f"{number}.png")
        mass_g = round(food.sum() * height_mm / 100, 1)
        rows.append(
            {
                "photo": f"{number}.png",
                "depth": f"{number}_depth.png",
                "calories": round(mass_g * KCAL_PER_G[dish], 1),
                "mass": mass_g,
                **{name: round(mass_g / 20, 1) for name in ("fat", "carb", "protein")},
                "ingredients": f"{WORDS[dish]}, water",
                "dish": dish,
                "caption": f"my best {WORDS[dish]} soup",
                "split": "train" if number < 90 else "test",
            }
        )
    with (folder / "labels.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder


@pytest.fixture(scope="session")
def tiny(backbones):
    """By model, the overrides that shrink its small recipe onto `backbones` and `plates`."""
    common = ["data.dataset=folder", "data.flip=false", "training.precision=no"]
    common += ["training.epochs=2", "training.batch_size=16", "training.validation_share=0.2"]
    image = ["backbone.size=32", "backbone.levels=[0, 2]"]
    return {
        "rdinet": [
            *common,
            *image,
            f"backbone.name={backbones / 'dinov2'}",
            "heads.modalities=['rgb', 'depth', 'ingredients']",
            *("heads.grid=2", "heads.width=16", "heads.fusion_width=8"),
            *("heads.feedforward_width=16", "heads.regressor_widths=[16, 16]"),
        ],
        "vit_regressor": [*common, *image, f"backbone.name={backbones / 'vit'}", "head.width=16"],
        "dynamic_fusion": [
            *common,
            *(f"photo.name={backbones / 'cnn'}", "photo.size=32"),
            *(f"caption.name={backbones / 'bert'}", "caption.length=8", "heads.width=32"),
        ],
    }


@pytest.fixture(scope="session")
def recipe(tiny):
    from platewise.training.recipe import read_recipe

    return lambda model, *overrides: read_recipe(f"{model}/small", [*tiny[model], *overrides])


@pytest.fixture(scope="session")
def trained(recipe, plates, tmp_path_factory):
    """Train a tiny model, once for each set of overrides, and give its checkpoint."""
    from platewise.training.run import train

    runs = {}

    def checkpoint(*settings, data=plates):
        if (settings, data) not in runs:
            out = tmp_path_factory.mktemp("run")
            train(recipe(*settings), data, out)
            runs[settings, data] = out / "model.safetensors"
        return runs[settings, data]

    return checkpoint


@pytest.fixture(scope="session")
def evaluate(plates):
    """`platewise evaluate --json`, on `plates` unless other data is named."""
    from typer.testing import CliRunner

    from platewise.cli import app

    def scores(*arguments, data=plates):
        words = ["evaluate", "--json", "--data", data, *arguments]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return scores
