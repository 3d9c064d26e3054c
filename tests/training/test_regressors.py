import copy
import json

import numpy as np
import pytest
import torch
from torch import nn

from platewise.errors import InputError
from platewise.export import reference
from platewise.query import Query, ask
from platewise.training.encoders import ImageBackbone, ImageEncoder
from platewise.training.mlp import mlp
from platewise.training.models.rdinet.model import FeatureExtractor, Heads, Sizes
from platewise.training.models.rdinet.serving import FoldedHeads, regress_and_explain
from platewise.training.models.vit_regressor.model import Head, HeadSettings, Regressor
from platewise.training.models.vit_regressor.serving import FoldedHead
from platewise.training.plates import pmae

NARROW = {"grid": 4, "width": 16, "fusion_width": 8, "feedforward_width": 8, "attention_heads": 2}
NARROW |= {"regressor_widths": [8, 8]}
NO_LIST = {"modalities": ["rgb", "depth"], "fusion": "none"}
ABLATIONS = {
    "rgb": NO_LIST | {"modalities": ["rgb"]},
    "depth": NO_LIST | {"modalities": ["depth"]},
    "channel attention": NO_LIST | {"spatial_attention": False},
    "spatial attention": NO_LIST | {"channel_attention": False},
    "cross-attention": {"self_attention": False},
    "self-attention": {"cross_attention": "none"},
    "shared fusion": {"fusion": "shared"},
    "key per ingredient": {"cross_attention": "key_per_ingredient"},
    "rdinet": {},
}


def scrambled(module):
    """In eval mode, with no weight or statistic left at a value that would hide a wrong fold."""
    torch.manual_seed(0)
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(*((0.5, 2) if "var" in name or "totals" in name else (-0.3, 0.4)))
    return module.eval()


@pytest.mark.parametrize("settings", ABLATIONS.values(), ids=ABLATIONS)
def test_folding_keeps_rdinets_answer(settings):
    sizes = Sizes(**NARROW | settings)
    ingredients = 1 if sizes.fusion == "none" else 7
    heads = scrambled(Heads([8, 12], ingredients, 5, sizes))
    inputs = torch.randn(3, sizes.pictures, 16, 20), torch.rand(3, ingredients).round()
    folded = FoldedHeads(copy.deepcopy(heads), sizes.grid)
    totals, maps = folded(*inputs)
    assert totals.count_nonzero() > 5
    torch.testing.assert_close(totals, heads(*inputs).relu(), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(maps.sum((2, 3)), totals)
    assert not any(isinstance(layer, nn.BatchNorm1d) for layer in folded.modules())
    has_queries = any("query" in name for name in folded.state_dict())
    assert has_queries == (sizes.cross_attention == "key_per_ingredient")


@pytest.mark.parametrize(("keys", "trains"), [("one_key", False), ("key_per_ingredient", True)])
def test_queries_train_only_with_several_keys(keys, trains):
    heads = scrambled(Heads([8], 7, 1, Sizes(**NARROW, cross_attention=keys)))
    heads(torch.randn(3, 2, 16, 8), torch.ones(3, 7)).sum().backward()
    assert (heads.fusions[0].mixing.query.weight.grad.abs().max() > 1e-6) == trains


def test_the_heatmap_follows_the_true_gradient():
    regressor, tokens = scrambled(mlp(6, 9, 9, 1)), torch.randn(2, 16, 6, requires_grad=True)
    (gradient,) = torch.autograd.grad(regressor(tokens.mean(1)).sum(), tokens)
    heat = (gradient * tokens).sum(-1)
    heat = (heat - heat.mean(1, keepdim=True)).relu()
    _, shares = regress_and_explain(regressor, tokens)
    torch.testing.assert_close(shares, heat / heat.sum(1, keepdim=True), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["dinov2", "vit"])
def test_the_encoder_matches_transformers_at_another_size(backbones, name):
    from transformers import AutoModel

    pixels = torch.randint(256, (2, 40, 40, 3), dtype=torch.uint8)
    maps, class_tokens = ImageEncoder(ImageBackbone(name=str(backbones / name), size=40))(pixels)
    images = (pixels.permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
    options = {"interpolate_pos_encoding": True} if name == "vit" else {}
    expected = AutoModel.from_pretrained(backbones / name)(images, **options).last_hidden_state
    torch.testing.assert_close(class_tokens[0], expected[:, 0], atol=1e-4, rtol=0)
    torch.testing.assert_close(maps[0].flatten(2).mT, expected[:, 1:], atol=1e-4, rtol=0)


def test_the_stages_of_a_cnn_come_to_one_grid(backbones):
    backbone = ImageBackbone(name=str(backbones / "cnn"), size=72, levels=(1, 3, 4))
    extractor = FeatureExtractor(backbone, Sizes(**NARROW))
    features = extractor(torch.zeros(3, 2 * 72, 72, 3, dtype=torch.uint8))
    assert features.shape == (3, 2, 16, sum(extractor.channels))


def test_pmae_divides_by_the_mean_and_is_no_mean_of_ratios():
    assert pmae(torch.tensor([[20.0], [190.0]]), torch.tensor([[10.0], [190.0]])) == 0.05


@pytest.mark.parametrize("kind", ["linear", "multi_task"])
def test_folding_keeps_the_vit_heads_answer(kind):
    head = scrambled(Head(6, ("mass_g", "fat_g", "carb_g"), HeadSettings(kind=kind, width=8)))
    features = torch.randn(4, 6)
    torch.testing.assert_close(FoldedHead(copy.deepcopy(head))(features)[0], head(features).relu())


@pytest.mark.parametrize(("loss", "expected"), [("l1", 1 + 2 + 4), ("mse", 1 + 4 + 50 / 3)])
def test_the_macronutrients_are_one_task(recipe, backbones, loss, expected):
    cnn = f"backbone.name={backbones / 'cnn'}", "backbone.size=96", "backbone.levels=[-1]"
    head = "head.pooling=window", f"head.loss={loss}", "head.relative_loss=false"
    model = Regressor(recipe("vit_regressor", *cnn, *head))
    value = model.loss({"predicted": torch.zeros(1, 5)}, {"totals": torch.arange(1.0, 6)[None]})
    assert value == pytest.approx(expected)


def test_depth_halves_the_error_in_mass_that_colour_cannot_show(trained, evaluate):
    mass = "data.nutrients=['mass_g']", "training.epochs=30", "training.learning_rate=0.01"
    with_depth = evaluate(trained("rdinet", *mass))
    without = evaluate(trained("rdinet", *mass, "heads.modalities=['rgb', 'ingredients']"))
    assert (with_depth["model"], without["model"]) == ("rdinet", "rdinet_rgb")
    assert with_depth["nutrition"]["mass_g"]["pmae"] < without["nutrition"]["mass_g"]["pmae"] / 2


def test_a_total_that_was_not_trained_is_not_answered(trained, plates):
    settings = "data.nutrients=['mass_g']", "heads.modalities=['rgb']", "heads.fusion=none"
    backend = reference.ensemble(trained("rdinet", *settings))
    photo = (plates / "0.png").read_bytes()
    outputs = backend.infer(Query(photo).tensors())
    assert np.isnan(outputs["NUTRITION"][0]).tolist() == [True, False, True, True, True]
    assert list(json.loads(outputs["REPORT"].item())["nutrition"]) == ["mass_g"]
    with pytest.raises(InputError, match="trained without ingredients"):
        ask(backend, Query(photo, ingredients="pea"))


def test_a_model_that_always_had_a_list_asks_for_one(trained, plates):
    backend = reference.ensemble(trained("rdinet", "data.list_dropout=0"))
    photo, depth = ((plates / name).read_bytes() for name in ("0.png", "0_depth.png"))
    with pytest.raises(InputError, match="needs the ingredients"):
        ask(backend, Query(photo, depth=depth))
    with pytest.raises(InputError, match="nearest names are: pumpkin"):
        ask(backend, Query(photo, depth=depth, ingredients="pumpernickel"))
