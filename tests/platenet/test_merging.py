import pytest
import torch

from platewise.training.models.platenet.merging import merge, stripes
from platewise.training.models.platenet.siglip import ImageTower

PHOTOS = torch.randint(256, (3, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()


@torch.no_grad()
def test_merging_identical_patches_changes_nothing(tiny_siglip, monkeypatch):
    monkeypatch.setattr("platewise.training.models.platenet.merging.SOFTNESS", 1e-5)
    photos = PHOTOS[:, :, ::16].repeat_interleave(16, 2)  # Each patch equals its neighbour.
    towers = [ImageTower(tiny_siglip, 32, merges) for merges in ({}, {1: 8})]
    for tower in towers:
        tower.embeddings.position_embedding.weight.zero_()
    whole, (*_, merged, shares) = towers[0](photos)[2], towers[1](photos)
    assert merged.shape[1] == 8
    torch.testing.assert_close(shares @ merged, whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("givers", [stripes(4)[:, 0], torch.zeros(16), torch.ones(16)])
@pytest.mark.parametrize("keys", [torch.ones(1, 16, 4), PHOTOS[:1, :16, :4, 0] - 127.5])
def test_nothing_is_lost_whatever_the_tokens(keys, givers):
    moved, places = merge(keys, torch.ones(1, 16), givers[None], keep=10)
    assert moved.min() >= 0
    torch.testing.assert_close(moved.sum(1), torch.ones(1, 16))
    assert places.argmax(2).unique().numel() == 10


def test_no_choice_tips_on_the_way_from_one_photo_to_another():
    start, end = torch.randn(2, 36, 8, generator=torch.Generator().manual_seed(0))

    def changes(way):
        """How much the sharing of tokens between patches changes at each step."""
        keys, members, marks = torch.lerp(start, end, way[:, None, None]), torch.eye(36), stripes(6)
        for turn, keep in enumerate((28, 20)):
            sizes, givers = (x.expand(keys.shape[:2]) for x in (members.sum(-1), marks[..., turn]))
            moved, places = merge(keys, sizes, givers, keep)
            keys, members, marks = places @ keys, moved @ members, places @ marks
        return (members.mT @ members).diff(dim=0).abs().amax((1, 2))

    way = torch.linspace(0, 1, 1000)
    steepest = changes(way).topk(10)
    assert steepest.values.min() > 0.5
    # A choice that tipped would be as large a change however closely one looked.
    for step in steepest.indices:
        assert changes(torch.linspace(way[step], way[step + 1], 1000)).max() < 0.1


def test_a_layer_cannot_merge_away_more_than_half(tiny_siglip):
    with pytest.raises(ValueError, match="between 8 and 16"):
        ImageTower(tiny_siglip, 32, {1: 7})


@torch.no_grad()
def test_a_layer_may_keep_every_token(tiny_siglip):
    whole, kept = (ImageTower(tiny_siglip, 32, merges)(PHOTOS)[2] for merges in ({}, {1: 16}))
    assert kept.equal(whole)
