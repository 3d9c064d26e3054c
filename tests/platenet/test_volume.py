"""The solids are rendered, so these test the geometry and say nothing of accuracy on food."""

import math

import numpy as np
import pytest

from platewise.volume import volume_ml

WIDTH, HEIGHT, FOCAL, TABLE_M = 320, 240, 232.0, 0.36
SOLIDS = {
    "box": (lambda x, y: 0.04 * ((abs(x) < 0.05) & (abs(y) < 0.04)), 10 * 8 * 4),
    "dome": (lambda x, y: np.sqrt(np.maximum(0.05**2 - x**2 - y**2, 0)), 2 / 3 * math.pi * 5**3),
    "cone": (lambda x, y: np.maximum(0.05 - np.hypot(x, y) * 5 / 7, 0), math.pi * 7**2 * 5 / 3),
}


def render(height_at, offset_m, tilt):
    """March each pixel's ray down to a solid on a plate 1 cm thick. Also the patches it covers."""
    down, across = (
        np.indices((HEIGHT, WIDTH)) - np.array([HEIGHT, WIDTH])[:, None, None] / 2
    ) / FOCAL
    metres, food = np.zeros((HEIGHT, WIDTH)), np.zeros((HEIGHT, WIDTH), bool)
    for z in np.arange(0.27, 0.42, 0.0003):
        x = across * z - offset_m
        y = down * z * math.cos(tilt) - (z - TABLE_M) * math.sin(tilt)
        above = -down * z * math.sin(tilt) - (z - TABLE_M) * math.cos(tilt)
        solid = height_at(x, y)
        hit = (metres == 0) & (above <= solid + 0.01 * (np.hypot(x, y) < 0.12))
        metres[hit], food[hit] = z, solid[hit] > 0
    return metres, food[:238, :308].reshape(14, 17, 14, 22).any((1, 3))


@pytest.mark.parametrize(("offset_m", "tilt"), [(0, 0), (0.03, 0.15)])
@pytest.mark.parametrize("solid", SOLIDS)
def test_a_solid_of_known_volume_is_measured_within_5_percent(solid, offset_m, tilt):
    height_at, true_ml = SOLIDS[solid]
    metres, food = render(height_at, offset_m, tilt)
    chance = np.random.default_rng(0)
    metres += chance.normal(0, 0.0005, metres.shape)
    metres[chance.random(metres.shape) < 0.15] = np.nan
    assert volume_ml(metres, FOCAL / WIDTH, food) == pytest.approx(true_ml, rel=0.05)


def test_a_bare_table_holds_nothing():
    assert volume_ml(np.full((HEIGHT, WIDTH), TABLE_M), 0.7, np.ones((14, 14), bool)) == 0
