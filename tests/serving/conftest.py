import pytest

from platewise.server.launch import Server
from tests.serving import toy


@pytest.fixture(scope="session")
def toy_bundle(tmp_path_factory):
    return toy.Toy().bundle(tmp_path_factory.mktemp("toy") / "bundle")


@pytest.fixture(scope="session")
def doubled_bundle(tmp_path_factory):
    return toy.Toy(scale=2).bundle(tmp_path_factory.mktemp("toy") / "bundle")


@pytest.fixture(scope="session")
def toy_repository(toy_bundle, tmp_path_factory):
    repository = tmp_path_factory.mktemp("toy") / "repository"
    toy.export(toy_bundle, repository)
    return repository


@pytest.fixture(scope="module")
def toy_server(toy_repository):
    with Server(toy_repository) as server:
        yield server


@pytest.fixture(scope="session")
def meals(data):
    """A few real photos, as files' bytes."""
    dishes = ("bibimbap", "caesar_salad", "hamburger", "pizza", "sushi")
    return [min((data / "food101/images" / dish).glob("*.jpg")).read_bytes() for dish in dishes]
