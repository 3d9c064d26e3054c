import pytest

from platewise.export import reference
from platewise.query import Query, ask
from platewise.training.checkpoint import Checkpoint
from platewise.training.recipe import read_recipe
from platewise.training.run import train


def test_a_side_only_run_gives_a_checkpoint_that_answers(data, tiny_siglip, tmp_path, monkeypatch):
    monkeypatch.setattr("platewise.training.cache.CACHE", tmp_path)
    recipe = read_recipe(
        "platenet/small",
        [
            *(f"backbone.name={tiny_siglip}", "backbone.pixels=32", "backbone.merges=[[1, 12]]"),
            *("data.cameras=['side']", "data.same_camera_views=1", "data.free_hand_views=1"),
            *("data.photos_per_dish=2", "data.titles_per_dish=2", "heads.width=16"),
            *("distillation.steps=3", "training.epochs=2", "training.precision=no"),
        ],
    )
    train(recipe, data, tmp_path / "run")
    checkpoint = tmp_path / "run/model.safetensors"
    profiles = Checkpoint.read(checkpoint).vocabulary["profiles"]
    assert [(p["name"], p["camera"]["scale"]) for p in profiles] == [("nutrition5k-side", 1)]

    photo = min((data / "menu_match/images").iterdir()).read_bytes()
    query = Query(photo, caption="lunch", ingredients="white rice", weight_g=200)
    report = ask(reference.ensemble(checkpoint), query)
    assert report["nutrition"]["calories_kcal"]["value"] == pytest.approx(260)
