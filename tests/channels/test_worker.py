"""The states of a worker and of its shared state that a healthy `rasa run` passes too quickly, or never reaches."""

import asyncio
from types import SimpleNamespace

import pytest
from rasa.core.lock_store import InMemoryLockStore
from redis import Redis

from rasa_audio_intent.calls.manager import CallManager
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.transport import CallInfo
from rasa_audio_intent.channels import shared_state, worker
from rasa_audio_intent.channels.rasa_backend import RasaBackend
from tests.tts.fake_polly import get_closed_port_url


def test_worker_is_ready_only_with_a_model_and_warm_channels(monkeypatch):
    monkeypatch.setattr(worker, "get_synthesizer_status", lambda processor: {})
    agent = SimpleNamespace(processor=None)
    tested_worker = worker.Worker(SimpleNamespace(ctx=SimpleNamespace(agent=agent)))
    for name in ("audio", "audiosocket"):
        tested_worker.add_channel(name, CallManager(CallSettings()))
    assert tested_worker.get_health()["status"] == "no_model"
    agent.processor = object()
    tested_worker.mark_warm("audio")
    assert tested_worker.get_health()["status"] == "starting"
    tested_worker.mark_warm("audiosocket")
    assert tested_worker.get_health()["status"] == "ready"


def test_worker_reads_its_own_values_during_a_redis_outage_until_they_expire(monkeypatch):
    async def read_values(url):
        state = shared_state.RedisState(Redis.from_url(url.replace("http", "redis")), "", print)
        await state.set_value("first", "transfer:200")
        monkeypatch.setattr(shared_state, "VALUE_LIFETIME_SECONDS", 0)
        await state.set_value("second", "ended")
        values = [await state.get_value(key) for key in ("first", "second")]
        state.close()
        return values

    with get_closed_port_url() as url:
        assert asyncio.run(read_values(url)) == ["transfer:200", None]


@pytest.mark.parametrize("is_released", [True, False])
def test_wait_for_conversation_only_reads_the_lock_until_its_release_or_expiry(is_released):
    async def wait_for_lock():
        lock_store = InMemoryLockStore()
        ticket_number = lock_store.issue_ticket("caller")
        backend = RasaBackend(lambda: SimpleNamespace(lock_store=lock_store), CallInfo("caller", "audio"))
        task = asyncio.create_task(backend.wait_for_conversation())
        await asyncio.sleep(0.1)
        (ticket,) = lock_store.get_lock("caller").tickets
        assert not task.done()
        if is_released:
            lock_store.cleanup("caller", ticket_number)
        else:
            ticket.expires = 0
        await asyncio.wait_for(task, 10)

    asyncio.run(wait_for_lock())
