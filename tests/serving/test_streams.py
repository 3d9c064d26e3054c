"""However the rows of a batch are dealt out, each gets its own answer."""

import numpy as np
import pytest

from platewise.handlers.openvino import Network

PIXELS = np.arange(0, 210, 30, np.uint8).repeat(32 * 32 * 3).reshape(7, 32, 32, 3)


@pytest.fixture
def folder(toy_bundle):
    return toy_bundle / "graphs/toy_backbone"


def network(folder, streams):
    return Network(folder, {"INFERENCE_PRECISION_HINT": "f32", "streams": str(streams)}, False)


@pytest.mark.parametrize("streams", [1, 2, 4])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_streams_give_what_one_pass_does(folder, streams, count):
    dealt, whole = (network(folder, n)({"PIXELS": PIXELS[:count]}) for n in (streams, 0))
    assert len(np.unique(whole["FEATURES"], axis=0)) == count
    np.testing.assert_allclose(dealt["FEATURES"], whole["FEATURES"], rtol=1e-5)


def test_a_row_that_fails_gives_its_stream_back(folder):
    two = network(folder, 2)
    for _ in range(3):
        assert two.start({"PIXELS": PIXELS[:1, :3]}).exception()
    last = two.start({"PIXELS": PIXELS[:1]})
    two.close()
    assert last.result()["FEATURES"].shape == (1, 4)
    assert two.is_idle
