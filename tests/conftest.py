import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not shutil.which("nvidia-smi"):
        pytest.skip("needs an NVIDIA GPU, and nvidia-smi is not on PATH")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which a clone does not hold."""
    folder = Path(os.environ.get("PLATEWISE_DATA") or ROOT.parent / "shared/data")
    if not folder.is_dir():
        pytest.skip("needs real photos: set PLATEWISE_DATA to the folder of the data sets")
    return folder


@pytest.fixture(scope="session")
def repository():
    """The CPU export of `analyze` with its shipped weights, kept in the cache between runs."""
    from platewise.export.repository import ensure

    return ensure()


@pytest.fixture(scope="session")
def server(repository):
    """A real Triton on free ports, with `http_url`, `grpc_url` and `metrics_url`."""
    from platewise.server.launch import Server

    with Server(repository) as server:
        yield server
