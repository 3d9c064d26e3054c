import torch
import torch.nn.functional as F
from transformers import SiglipModel

from platewise.export.int8 import quantised
from platewise.training.models.platenet.naming import DishHead, find_regions
from platewise.training.models.platenet.siglip import ImageTower, PoolingHead, TextTower
from platewise.training.ranges import record_ranges

PHOTOS = torch.randint(256, (3, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()


@torch.no_grad()
def test_the_towers_compute_what_the_published_implementation_does(tiny_siglip):
    token_ids = torch.arange(3 * 64).view(3, 64) % 32
    pixels = PHOTOS.permute(0, 3, 1, 2) / 127.5 - 1
    expected = SiglipModel.from_pretrained(tiny_siglip)(input_ids=token_ids, pixel_values=pixels)
    tokens = ImageTower(tiny_siglip, 32, {})(PHOTOS)[2]
    pooled = PoolingHead(tiny_siglip)(tokens, torch.ones(3, 1, 16))[:, 0]
    torch.testing.assert_close(pooled, expected.image_embeds)
    torch.testing.assert_close(TextTower(tiny_siglip)(token_ids)[0], expected.text_embeds)


def test_regions_keep_two_foods_apart():
    left = (torch.arange(64) % 8 < 4).long()
    regions = find_regions(torch.eye(2)[None], F.one_hot(left).float()[None], torch.ones(1, 64))[0]
    of_left = (regions * left).sum(1) / regions.sum(1)
    assert ((of_left > 0.99) | (of_left < 0.01))[regions.sum(1) > 1].all()


def test_a_sure_caption_counts_for_more_than_a_vague_one():
    head = DishHead(4, 50)
    sure, vague = (head.gated(F.one_hot(torch.tensor(0), 50) * logit) for logit in (12.0, 3.0))
    assert sure[0] - sure[1] > 5 > 1 > vague[0] - vague[1] > 0


@torch.no_grad()
def test_int8_survives_a_channel_far_larger_than_the_rest():
    torch.manual_seed(0)
    network, values = torch.nn.Sequential(torch.nn.Linear(32, 8)), torch.randn(4, 50, 32)
    values[..., 0] *= 500
    network[0].weight[:, 0] /= 500
    int8 = quantised(network, record_ranges(network, [(values,)]))
    error = (int8(values) - network(values)).norm() / network(values).norm()
    assert 0 < error < 0.03


@torch.no_grad()
def test_steady_int8_wavers_less_between_like_inputs():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(32, 8, bias=False))
    values = torch.randn(4, 50, 32) * torch.rand(32) + 3 * torch.randn(32)
    like, ranges = values + 0.02 * torch.randn_like(values), record_ranges(network, [(values,)])
    plain, steady = (quantised(network, ranges, steady) for steady in (False, True))
    change = network(like) - network(values)
    wavering = [(int8(like) - int8(values) - change).norm() for int8 in (plain, steady)]
    assert wavering[1] < 0.6 * wavering[0]
    assert (steady(values) - network(values)).norm() < 0.01 * network(values).norm()


@torch.no_grad()
def test_int8_takes_convolutions_and_leaves_the_original_alone():
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3), torch.nn.Conv2d(8, 8, 3, groups=8), torch.nn.Conv2d(8, 4, 3, 2)
    )
    values = torch.randn(4, 3, 12, 12)
    expected, ranges = network(values), record_ranges(network, [(values,)])
    assert list(ranges) == ["2"]
    assert 0 < (quantised(network, ranges)(values) - expected).norm() / expected.norm() < 0.03
    assert network(values).equal(expected)


@torch.no_grad()
def test_a_layer_with_an_unruly_channel_stays_exact():
    torch.manual_seed(0)
    network, values = torch.nn.Sequential(torch.nn.Linear(32, 8)), torch.randn(4, 50, 32)
    values[0, 0, 0] = 1e4
    assert quantised(network, record_ranges(network, [(values,)]))(values).equal(network(values))


@torch.no_grad()
def test_the_blur_hides_fine_colour_and_keeps_brightness(tiny_siglip):
    sharp, blurred = (ImageTower(tiny_siglip, 32, {}).embeddings for _ in range(2))
    blurred.blur_colour(1.0)
    grey = PHOTOS[..., :1].expand(-1, -1, -1, 3).float()
    torch.testing.assert_close(blurred(grey), sharp(grey))
    stripes = (-1.0) ** torch.arange(32)[:, None] * torch.tensor([5.87, -2.99, 0])
    before, after = ((each(grey + stripes) - each(grey)).norm() for each in (sharp, blurred))
    assert after < 0.2 * before
