import pytest
import torch

from platewise.training.models.platenet.merging import ByLikeness, InOrder, lasting_order
from platewise.training.models.platenet.siglip import ImageTower

PHOTOS = torch.randint(256, (3, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()
EVEN_COLUMNS_FIRST = torch.arange(16).view(8, 2).T.flatten()


@torch.no_grad()
@pytest.mark.parametrize("order", [None, EVEN_COLUMNS_FIRST])
def test_merging_identical_patches_changes_nothing(tiny_siglip, monkeypatch, order):
    monkeypatch.setattr("platewise.training.models.platenet.merging.SOFTNESS", 1e-5)
    photos = PHOTOS[:, :, ::16].repeat_interleave(16, 2)  # Each patch equals its neighbour.
    towers = [ImageTower(tiny_siglip, 32, merges, order) for merges in ({}, {1: 8})]
    for tower in towers:
        tower.embeddings.position_embedding.weight.zero_()
    whole, (*_, merged, shares) = towers[0](photos)[2], towers[1](photos)
    assert merged.shape[1] == 8
    torch.testing.assert_close(shares @ merged, whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("givers", [torch.arange(16.0) % 2, torch.zeros(16), torch.ones(16), None])
@pytest.mark.parametrize("keys", [torch.ones(1, 16, 4), PHOTOS[:1, :16, :4, 0] - 127.5])
def test_nothing_is_lost_whatever_the_tokens(keys, givers):
    if givers is None:
        merger = InOrder(torch.eye(16)[None], EVEN_COLUMNS_FIRST)
    else:
        merger = ByLikeness(torch.eye(16)[None], 4)
        merger.stripes = givers[None, :, None]
    moved, places = merger.moves(keys, keep=10)
    assert moved.min() >= 0
    torch.testing.assert_close(moved.sum(1), torch.ones(1, 16))
    assert places.argmax(-1).unique().numel() == 10


def test_the_same_places_last_in_every_photo():
    keys = torch.randn(5, 16, 8, generator=torch.Generator().manual_seed(0))
    merger = InOrder(torch.eye(16).expand(5, -1, -1), EVEN_COLUMNS_FIRST)
    for keep in (12, 9):
        keys = merger.merge(keys, keep) @ keys
    assert merger.members[:, range(9), EVEN_COLUMNS_FIRST[:9]].eq(1).all()
    torch.testing.assert_close(merger.members.sum(1), torch.ones(5, 16))


def test_a_place_that_is_always_unlike_the_rest_lasts_and_its_twin_does_not():
    keys = 1 + 0.1 * torch.randn(20, 16, 8, generator=torch.Generator().manual_seed(0))
    keys[:, 3, :4] *= -1
    keys[:, 12, 4:] *= -1
    keys[:, 15] = keys[:, 12]
    order = lasting_order([keys], 4).tolist()
    assert sorted(order) == list(range(16))
    assert {order[-1]} < {12, 15}
    assert {3, 12, 15} - {order[-1]} < set(order[:3])


def test_no_choice_tips_on_the_way_from_one_photo_to_another():
    start, end = torch.randn(2, 36, 8, generator=torch.Generator().manual_seed(0))

    def changes(way):
        """How much the sharing of tokens between patches changes at each step."""
        keys = torch.lerp(start, end, way[:, None, None])
        merger = ByLikeness(torch.eye(36).expand(len(way), -1, -1), 6)
        for keep in (28, 20):
            moved, places = merger.moves(keys, keep)
            keys, merger.members = places @ keys, moved @ merger.members
        return (merger.members.mT @ merger.members).diff(dim=0).abs().amax((1, 2))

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
