"""Admission by predicted load, with simulated clocks."""

import random
from types import SimpleNamespace

import pytest

from rasa_audio_intent.calls import admission, manager
from rasa_audio_intent.calls.admission import LoadEstimator
from rasa_audio_intent.calls.manager import MAX_CALL_LOAD, CallManager, OverloadError
from rasa_audio_intent.calls.settings import CallSettings


class FakeTransport:
    has_connection = True

    def is_connected(self):
        return self.has_connection


class SimulatedServer:
    def __init__(self):
        self.time = self.cpu_seconds = 0.0
        self.transports = []
        self.estimator = LoadEstimator(lambda: self.cpu_seconds, core_count=2)
        self.estimator.set_prior(cores_per_call=0.095)

    def offer_calls(self, call_count):
        """Return the number of admitted calls."""
        for index in range(call_count):
            try:
                CallManager(CallSettings()).check_capacity()
            except OverloadError:
                return index
            self.transports.append(FakeTransport())
            self.estimator.add_call(self.transports[-1])
        return call_count

    def end_calls(self, call_count):
        for _ in range(call_count):
            self.estimator.remove_call(self.transports.pop())

    def run_calls(self, duration_seconds, cores_per_call):
        for _ in range(duration_seconds):
            self.time += 1
            self.cpu_seconds += cores_per_call * len(self.transports)
            self.estimator.get_current_load()


@pytest.fixture
def server(monkeypatch):
    server = SimulatedServer()
    monkeypatch.setattr(admission, "time", SimpleNamespace(monotonic=lambda: server.time))
    monkeypatch.setattr(manager, "LOAD_ESTIMATOR", server.estimator)
    return server


def test_burst_before_any_measurement_is_limited_by_the_prior(server, caplog):
    assert server.offer_calls(100) == 15
    assert "A call is refused. With the 15 active calls, it would use 76%" in caplog.text


def test_calls_that_have_not_spoken_yet_do_not_lower_the_estimate(server):
    for _ in range(9):
        server.offer_calls(3)
        server.run_calls(1, cores_per_call=0)
    assert len(server.transports) == 15


def test_burst_after_an_idle_period_is_limited_by_the_last_measurements(server):
    server.offer_calls(10)
    server.run_calls(200, cores_per_call=0.12)
    server.end_calls(10)
    server.cpu_seconds += 500  # such as a training run
    server.run_calls(3600, cores_per_call=0)
    assert server.offer_calls(100) == 12


@pytest.mark.parametrize("seed", range(5))
def test_admitted_calls_converge_to_the_load_limit(server, seed):
    rng = random.Random(seed)
    cores_per_call = rng.uniform(0.02, 0.14)
    for _ in range(200):
        server.end_calls(min(rng.randrange(3), len(server.transports)))
        server.offer_calls(5)
        server.run_calls(1, cores_per_call)
    for _ in range(20):
        server.offer_calls(1)
        server.run_calls(11, cores_per_call)
    free_cores = 2 * MAX_CALL_LOAD - len(server.transports) * cores_per_call
    assert 0 <= free_cores < max(cores_per_call, 0.095)


def test_disconnected_calls_with_unread_audio_do_not_lock_others_out(server):
    server.offer_calls(15)
    for transport in server.transports[:4]:
        transport.has_connection = False
    assert server.offer_calls(100) == 4


def test_few_calls_never_lock_others_out(server):
    server.offer_calls(2)
    server.run_calls(100, cores_per_call=1)
    assert server.offer_calls(100) == 8
