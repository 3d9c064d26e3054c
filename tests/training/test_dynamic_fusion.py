import math

import pytest
import torch

from platewise.errors import InputError
from platewise.export import reference
from platewise.query import Query, ask
from platewise.training.checkpoint import Checkpoint
from platewise.training.datasets.example import Example
from platewise.training.encoders import TextBackbone, TextEncoder
from platewise.training.models.dynamic_fusion.calibration import calibrate
from platewise.training.models.dynamic_fusion.model import Heads, Sizes
from platewise.training.models.dynamic_fusion.pairs import choose_dishes, split_pairs
from platewise.training.recipe import Training, read_recipe
from platewise.training.registry import trainer
from platewise.training.run import train

LEARNS = "training.epochs=15", "training.learning_rate=0.02", "heads.photo_dropout=0"


def test_equation_13_heeds_the_photo_only_when_the_caption_is_unsure():
    heads, photo = Heads(1, 1, 2, Sizes()), torch.tensor([[0.0, 50.0]])
    sure = heads.fuse(photo, torch.tensor([[50.0, 0.0]]), heads.gate)
    unsure = heads.fuse(photo, torch.zeros(1, 2), heads.gate)
    assert sure[0].tolist() == pytest.approx([1, 0])
    assert unsure[0].tolist() == pytest.approx([0.5, 0.5 + 1 / (1 + math.exp(-math.log(2))) - 0.5])


def test_calibration_recovers_a_known_overconfidence():
    torch.manual_seed(0)
    honest = 2 * torch.randn(4000, 5)
    dishes = torch.multinomial(honest.softmax(1), 1)[:, 0]
    heads = Heads(1, 1, 5, Sizes(fusion="late"))
    calibrate(heads, {"photo": 3 * honest, "caption": honest / 2, "fused": honest, "dish": dishes})
    assert heads.temperatures.tolist() == pytest.approx([3, 0.5, 1], rel=0.07)


def test_the_text_encoder_matches_transformers(backbones):
    from transformers import AutoModel

    encoder = TextEncoder(TextBackbone(name=str(backbones / "bert"), length=8))
    tokens = encoder.tokens(["pea soup"])
    expected = AutoModel.from_pretrained(backbones / "bert")(tokens[:, :3]).last_hidden_state
    torch.testing.assert_close(encoder(tokens)[:, :3], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("fusion", ["late", "early", "dynamic", "gated"])
def test_each_fusion_names_the_dish_from_either_input_or_both(trained, plates, fusion):
    backend = reference.ensemble(trained("dynamic_fusion", *LEARNS, f"heads.fusion={fusion}"))
    photo = (plates / "100.png").read_bytes()
    for query in (Query(photo), Query(caption="my best pea soup"), Query(photo, caption="pea")):
        dishes = ask(backend, query)["dish"]
        assert dishes[0]["name"] == "pea soup"
        assert sum(dish["probability"] for dish in dishes) == pytest.approx(1, abs=1e-3)
    with pytest.raises(InputError, match="a photo, a caption, or both"):
        backend.infer({"CAPTION": Query(caption="x").tensors()["CAPTION"] * 0})


def test_synthetic_pairs_keep_validation_photos_out_of_training():
    photos = [Example(f"p{n}", f"p{n}", dish="ab"[n % 2]) for n in range(20)]
    captions = [Example(f"c{n}", f"c{n}", dish="ab"[n % 2], caption=f"c{n}") for n in range(60)]
    sides = split_pairs(photos, captions, Training(validation_share=0.2))
    train_photos, held_photos = ({p for _, rows in side for p in rows} for side in sides)
    assert (len(train_photos), len(held_photos), train_photos & held_photos) == (16, 4, set())
    assert all(row % 2 == p % 2 for side in sides for row, rows in side for p in rows)


def test_the_subsets_have_the_papers_sizes(tmp_path):
    dishes = [f"{number:03}" for number in range(101)]
    vocabulary = {"dishes": dishes, "photo_precision": list(range(101, 0, -1))}
    Checkpoint({}, {}, vocabulary=vocabulary).write(tmp_path / "model.safetensors")
    assert choose_dishes(dishes, "food25", None) == dishes[:25]
    strata = [choose_dishes(dishes, name, tmp_path) for name in ("best", "average", "poor")]
    assert strata == [dishes[:32], dishes[32:86], dishes[86:]]


def test_adaptation_starts_from_another_run_with_new_classifiers(trained, recipe, plates):
    source = trained("dynamic_fusion", "photo.tuning=full", "caption.tuning=lora")
    settings = recipe(
        "dynamic_fusion", "photo.tuning=full", "caption.tuning=lora", f"adapt_from={source}"
    )
    start = trainer(settings.model).prepare(settings, plates).module.state_dict()
    for name, theirs in Checkpoint.read(source).part("model").items():
        if "weight" in name:
            assert torch.equal(start[name], theirs.float()) == ("classifiers" not in name)


def test_the_voting_baseline_learns_titles(plates, tmp_path):
    scores = train(read_recipe("dynamic_fusion/tfidf", ["data.dataset=folder"]), plates, tmp_path)
    assert scores["test_top1_vote"] == 100
