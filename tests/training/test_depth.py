import io

import numpy as np
import pytest
from PIL import Image

from platewise import depth
from platewise.errors import InputError


def png(readings, dtype=np.uint16):
    file = io.BytesIO()
    Image.fromarray(np.asarray(readings, dtype)).save(file, "PNG")
    return file.getvalue()


def test_both_ends_of_the_range_mean_no_reading():
    metres = depth.decode(png([[0, 3600, 65535, 4000]]), 10_000)
    np.testing.assert_allclose(metres, [[np.nan, 0.36, np.nan, 0.4]], rtol=1e-6)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (png(np.full((4, 4), 90), np.uint8), "16-bit"),
        (png(np.full((4, 4, 3), 90), np.uint8), "colourised"),
        (png(np.full((4, 4), 360)), "0.036 m"),
        (png(np.zeros((4, 4))), "have a reading"),
        (png(np.arange(3000, 7096).reshape(64, 64))[:-40], "depth map"),
        (b"", "depth map"),
    ],
    ids=["8-bit", "colour", "millimetres", "no readings", "truncated", "empty"],
)
def test_a_bad_depth_map_is_refused_with_its_cause(data, problem):
    with pytest.raises(InputError, match=problem):
        depth.decode(data, 10_000)


def test_holes_take_the_distance_around_them():
    whole = np.tile(np.linspace(0.3, 0.4, 64, dtype=np.float32), (48, 1))
    holed = whole.copy()
    holed[10:22, 20:30] = holed[::3, ::5] = np.nan
    filled = depth.fill_holes(holed)
    np.testing.assert_allclose(filled, whole, atol=0.005)
    np.testing.assert_array_equal(filled[~np.isnan(holed)], whole[~np.isnan(holed)])


def test_the_picture_keeps_absolute_distance():
    near, far = (depth.picture(np.full((4, 4), m), (2, 2), 0.25, 0.45) for m in (0.275, 0.425))
    assert (near[0, 0].tolist(), far[0, 0].tolist()) == ([0, 0, 255], [255, 0, 0])
