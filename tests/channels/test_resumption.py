import asyncio

import pytest
from rasa.core.lock_store import InMemoryLockStore

from rasa_audio_intent.channels import resumption
from rasa_audio_intent.channels.resumption import CallOwnership
from tests.channels.clients import WebCallClient, wait_until


@pytest.mark.usefixtures("requires_redis")
def test_call_resumes_on_another_server_and_ends_once(server, strict_server):
    async def run_scenario():
        start_fields = {"resumable": True, "speak": False}
        async with WebCallClient(server, start_fields, stream_continuously=False) as client:
            await client.wait_for_event("turn_done")
        start_fields["sender"] = client.sender
        async with WebCallClient(strict_server, start_fields, stream_continuously=False) as resumed_client:
            assert [(await call.wait_for_event("ready"))["resumed"] for call in (client, resumed_client)] == [
                False,
                True,
            ]
            await resumed_client.hang_up()
            await wait_until(lambda: "call_ended" in server.get_intents(client.sender))
        assert server.get_intents(client.sender) == ["call_started", "call_ended"]

    asyncio.run(run_scenario())


def test_lost_call_ends_after_timeout_unless_it_is_resumed(monkeypatch):
    monkeypatch.setattr(resumption, "RESUME_TIMEOUT_SECONDS", 0.2)
    lock_store = InMemoryLockStore()

    async def run_scenario():
        first_release = asyncio.create_task(CallOwnership(lock_store, "caller").release_call(lambda: True))
        await asyncio.sleep(0)
        second_connection = CallOwnership(lock_store, "caller")
        assert second_connection.is_resumed
        assert not await first_release
        assert await second_connection.release_call(lambda: True)
        assert not CallOwnership(lock_store, "caller").is_resumed

    asyncio.run(run_scenario())
