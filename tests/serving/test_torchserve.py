import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from platewise import Client
from tests.serving import toy

pytestmark = pytest.mark.extra


@pytest.fixture(scope="module")
def torchserve(repository, tmp_path_factory):
    from platewise.export.torchserve import write_store
    from platewise.server.torchserve import running

    store = tmp_path_factory.mktemp("store")
    write_store(repository, store)
    with running(store) as server:
        yield server
