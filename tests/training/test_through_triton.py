"""The papers' ensembles, exported and served by real Triton."""

import numpy as np
import pytest

from platewise.client import Client
from platewise.errors import InputError
from platewise.export import reference
from platewise.export.repository import ensure
from platewise.query import Query, ask
from platewise.server.launch import Server

MODELS = {
    "rdinet": ("rdinet", "data.list_dropout=0"),
    "rdinet_rgb": ("rdinet", "heads.modalities=['rgb']", "heads.fusion=none"),
    "vit_regressor": ("vit_regressor",),
    "dynamic_fusion": ("dynamic_fusion",),
}


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory):
    checkpoints = [trained(*settings) for settings in MODELS.values()]
    with Server(
        ensure((), checkpoints, out=tmp_path_factory.mktemp("export") / "models")
    ) as server:
        yield server


@pytest.mark.parametrize("name", ["rdinet", "rdinet_rgb", "vit_regressor"])
def test_a_served_regressor_scores_as_in_pytorch(served, trained, evaluate, name):
    through_triton = evaluate("--url", served.grpc_url, "--model", name)["mean"]["pmae"]
    assert through_triton == pytest.approx(evaluate(trained(*MODELS[name]))["mean"]["pmae"], abs=1)


def test_the_served_classifier_takes_either_input(served, trained, plates):
    in_pytorch = reference.ensemble(trained(*MODELS["dynamic_fusion"]))
    photo = (plates / "0.png").read_bytes()
    with Client(served.http_url, "dynamic_fusion") as client:
        for query in (Query(photo), Query(caption="pea soup"), Query(photo, caption="pea soup")):
            ours, expected = (
                {dish["name"]: dish["probability"] for dish in ask(backend, query)["dish"]}
                for backend in (client, in_pytorch)
            )
            assert ours == pytest.approx(expected, abs=0.05)


def test_heatmaps_add_up_to_the_totals_and_a_photo_is_no_depth_map(served, plates):
    photo, depth = ((plates / name).read_bytes() for name in ("0.png", "0_depth.png"))
    with Client(served.http_url, "rdinet") as client:
        outputs = client.infer(Query(photo, ingredients="tomato", depth=depth).tensors())
        np.testing.assert_allclose(outputs["HEATMAP"].sum((2, 3)), outputs["NUTRITION"], rtol=0.02)
        with pytest.raises(InputError, match="16-bit"):
            client.infer(Query(photo, ingredients="tomato", depth=photo).tensors())


def test_the_real_depth_maps_pass_from_training_to_triton(data, trained, evaluate, tmp_path):
    checkpoint = trained(
        "rdinet", "data.dataset=nutrition5k-overhead", "training.epochs=1", data=data
    )
    with Server(ensure((), [checkpoint], out=tmp_path / "models")) as server:
        scores = evaluate("--url", server.http_url, "--model=rdinet", "--split=train", data=data)
    assert scores["examples"] >= 7
    assert np.isfinite(scores["mean"]["pmae"])
