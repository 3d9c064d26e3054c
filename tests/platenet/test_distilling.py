import pytest
import torch

from platewise.training.models.platenet.distilling import Copies, Description
from platewise.training.models.platenet.frozen import CachedTowers
from platewise.training.models.platenet.siglip import ImageTower
from platewise.training.recipe import read_recipe
from tests.interfaces.scenes import plate

LOOKS = ["fox", "dog", "brown fox", "lazy dog"]


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setattr("platewise.training.cache.CACHE", tmp_path / "cache")
    paths = [tmp_path / f"{turn}.png" for turn in range(4)]
    for turn, path in enumerate(paths):
        plate((64, 64)).rotate(90 * turn).save(path)
    return paths


@pytest.fixture
def distilled(tiny_siglip, photos):
    def towers(steps):
        settings = [
            f"backbone.name={tiny_siglip}",
            "backbone.pixels=24",
            "backbone.merges=[[1, 6]]",
        ]
        settings += [f"distillation.steps={steps}", "distillation.learning_rate=0.01"]
        return CachedTowers(read_recipe("platenet/small", settings), photos, LOOKS)

    return towers


def test_distilling_brings_the_served_tower_nearer_to_the_published(tiny_siglip, photos, distilled):
    before, after = distilled(0), distilled(40)
    describe = Description(tiny_siglip, after.read(LOOKS))
    # These copies come after those that were trained on.
    copies = [Copies(photos, 1000, 32, 24)[at] for at in range(900, 916)]
    original, copy, _ = map(torch.stack, zip(*copies, strict=True))
    wanted = describe(ImageTower(tiny_siglip, 32, {}), original)
    errors = [(describe(towers.image, copy) - wanted).square().sum() for towers in (before, after)]
    assert errors[1] < 0.8 * errors[0]
    assert sorted(after.image.order.tolist()) == list(range(9))
    assert not any("lora" in name for name in after.image.state_dict())


def test_a_strange_share_changes_that_share_of_the_photos(photos):
    plain, mixed = (Copies(photos, 40, 32, 24, share) for share in (0.0, 0.25))
    assert 5 <= sum(not plain[at][0].equal(mixed[at][0]) for at in range(40)) <= 15


def test_cached_adapters_leave_the_same_weights_and_the_same_seed(distilled):
    def run():
        torch.manual_seed(1)
        return distilled(2).image.state_dict(), torch.rand(1)

    torch.testing.assert_close(run(), run(), rtol=0, atol=0)
