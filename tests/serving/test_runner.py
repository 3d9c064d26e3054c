import locale
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from platewise.errors import InputError, PlatewiseError
from platewise.export import reference
from platewise.export.configs import REVIEWED
from platewise.handlers.batches import across_threads, in_one_pass
from platewise.handlers.runner import Ensemble
from tests.serving import toy


@pytest.fixture(scope="module")
def ensemble(toy_repository):
    return Ensemble(toy_repository, "toy")


def test_the_export_and_pytorch_give_the_known_answer(ensemble):
    for backend in (ensemble, reference.of_model(toy.Toy(), reviewed=toy.REVIEWED)):
        answer = backend.infer(toy.request(caption="abc"))
        np.testing.assert_allclose(answer["NUTRITION"], [[10, 20, 30, 255, 3]], rtol=1e-5)


def test_requests_share_one_pass_and_a_bad_one_fails_alone(toy_repository):
    batches = []

    def backbone(inputs):
        batches.append(len(inputs["PIXELS"]))
        return {"FEATURES": np.float32(inputs["PIXELS"][:, 0, 0, [0, 1, 2, 2]])}

    ensemble = Ensemble(toy_repository, "toy", {"toy_backbone": backbone})
    pair = toy.batch(toy.photo((1, 0, 0)), toy.photo((2, 0, 0)))
    first, bad, last = ensemble.infer_each([pair, toy.batch(b"text"), toy.request((3, 0, 0))])
    assert batches == [3]
    assert isinstance(bad, InputError)
    assert first["NUTRITION"][:, 0].tolist() == [1, 2]
    assert last["NUTRITION"][:, 0].tolist() == [3]


def test_threads_that_wait_together_share_a_pass():
    batches = []

    def forward(inputs):
        batches.append(len(inputs["X"]))
        time.sleep(0.02)
        return {"Y": 2 * inputs["X"]}

    model = across_threads(in_one_pass(forward), max_requests=4)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda x: model([{"X": np.array([x])}]), range(32)))
    assert [answer["Y"].item() for (answer,) in answers] == list(range(0, 64, 2))
    assert (sum(batches), max(batches)) == (32, 4)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (toy.batch(toy.photo(), b"text"), "Item 2 of 2"),
        ({}, "toy needs PHOTO"),
        (toy.request() | {"DEPTH": toy.request()["PHOTO"]}, "takes no DEPTH"),
        ({"PHOTO": toy.request()["PHOTO"][0]}, r"shape \[batch, 1\]"),
        (toy.request(caption="a") | toy.batch(toy.photo(), toy.photo()), "the same shape"),
    ],
)
def test_a_wrong_request_is_explained(ensemble, inputs, message):
    with pytest.raises(InputError, match=message):
        ensemble.infer(inputs)


def test_a_model_behind_bls_loads_only_when_called(toy_bundle, tmp_path):
    toy.export(toy_bundle, tmp_path)
    (tmp_path / "toy_text/1/model.xml").unlink()
    ensemble = Ensemble(tmp_path, "toy")
    assert ensemble.infer(toy.request())["NUTRITION"][0, 4] == 0
    with pytest.raises(RuntimeError, match=r"model\.xml"):
        ensemble.infer(toy.request(caption="abc"))


def test_loading_leaves_the_locale_alone(toy_repository):
    before = locale.setlocale(locale.LC_ALL)
    for _ in range(20):
        Ensemble(toy_repository, "toy")
    assert locale.setlocale(locale.LC_ALL) == before


def test_a_wrong_folder_or_name_is_explained(toy_repository, tmp_path):
    with pytest.raises(PlatewiseError, match="is not a model repository"):
        Ensemble(tmp_path, "toy")
    with pytest.raises(PlatewiseError, match="It holds: toy"):
        Ensemble(toy_repository, "analyze")
    with pytest.raises(PlatewiseError, match="platewise export"):
        Ensemble(REVIEWED, "vit_regressor")


def test_serving_imports_neither_torch_nor_openvinos_telemetry():
    script = """
import sys
import platewise.export.engines, platewise.export.repository, platewise.handlers.openvino
import platewise.handlers.torchserve, platewise.server.launch, platewise.server.rollout
print([n for n, m in sys.modules.items() if m and n.startswith(("torch", "openvino_telemetry"))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
