import threading
from concurrent.futures import ThreadPoolExecutor

from platewise import Client
from platewise.client import UnavailableError
from platewise.handlers.admission import Gate
from platewise.handlers.configs import members, read_repository
from platewise.server.launch import Server
from tests.serving import toy


def test_every_step_has_a_queue_limit(toy_repository):
    steps = members(read_repository(toy_repository), "toy")
    assert len(steps) == 5
    assert all(s.dynamic_batching.default_queue_policy.max_queue_size for s in steps.values())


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


def test_the_gate_opens_when_a_later_ticket_finishes_though_earlier_ones_were_lost(tmp_path):
    first, last = (Gate(tmp_path / "gate", window=4, patience_s=60) for _ in range(2))
    assert list(first.issue(4)) == [1, 2, 3, 4]
    waiter = threading.Thread(target=first.wait, daemon=True)
    waiter.start()
    waiter.join(0.1)
    assert waiter.is_alive()
    last.finish(3)
    waiter.join(30)
    assert not waiter.is_alive()
    for stale_or_invented in (2, 99):
        last.finish(stale_or_invented)
    assert first.in_flight == 1


def test_the_gate_lets_one_through_when_all_in_flight_were_lost(tmp_path):
    gate = Gate(tmp_path / "gate", window=2, patience_s=0.01)
    gate.issue(2)
    gate.wait()
    gate.finish(gate.issue(1)[0])
    assert gate.in_flight == 0


def test_the_last_to_close_a_gate_removes_it(tmp_path):
    first, last = (Gate(tmp_path / "gate", window=1) for _ in range(2))
    first.close()
    assert (tmp_path / "gate").exists()
    last.close()
    assert not (tmp_path / "gate").exists()
