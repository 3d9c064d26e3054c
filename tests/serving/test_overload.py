import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from platewise import Client
from platewise.client import UnavailableError
from platewise.errors import InputError
from platewise.handlers.admission import Gate
from platewise.server.launch import Server
from tests.serving import toy


def test_the_excess_is_refused_before_it_is_decoded_and_the_server_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0, 1})
    toy.export(toy.Toy(delay_s=0.02).bundle(tmp_path / "bundle"), tmp_path / "repository")
    request, flood = toy.request(), 300
    together = threading.Barrier(flood)
    with (
        Server(tmp_path / "repository") as server,
        Client(server.grpc_url, "toy", retries=0) as client,
    ):

        def answered(_):
            together.wait()
            try:
                return bool(client.infer(request))
            except UnavailableError:
                return False

        with ThreadPoolExecutor(flood) as pool:
            answers = sum(pool.map(answered, range(flood)))
        assert 64 <= answers < flood
        decoded, _ = toy.counts(server, "toy_preprocess")
        assert decoded == answers
        assert client.infer(request)

        for _ in range(100):  # More bad photos than there are tickets.
            with pytest.raises(InputError):
                client.infer(toy.batch(b"not a photo"))


def test_a_finished_ticket_frees_those_lost_before_it_and_a_failed_one_only_itself(tmp_path):
    first, last = (Gate(tmp_path / "gate", limit=3, patience_s=600) for _ in range(2))
    assert [first.admit() for _ in range(4)] == [1, 2, 3, None]
    last.fail(3)
    assert [first.admit() for _ in range(2)] == [4, None]
    last.finish(2)
    assert [first.admit() for _ in range(3)] == [5, 6, None]


def test_one_is_let_through_when_all_in_flight_seem_lost(tmp_path, monkeypatch):
    gate = Gate(tmp_path / "gate", limit=2, patience_s=2)
    monkeypatch.setattr("time.monotonic_ns", lambda: 0)
    assert [gate.admit() for _ in range(3)] == [1, 2, None]
    monkeypatch.setattr("time.monotonic_ns", lambda: 3 * 10**9)
    assert [gate.admit() for _ in range(2)] == [3, None]
    gate.finish(3)
    assert [gate.admit() for _ in range(3)] == [4, 5, None]


def test_the_last_to_close_a_gate_removes_it(tmp_path):
    first, last = (Gate(tmp_path / "gate", limit=1) for _ in range(2))
    first.close()
    assert (tmp_path / "gate").exists()
    last.close()
    assert not (tmp_path / "gate").exists()
