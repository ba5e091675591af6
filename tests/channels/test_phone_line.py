"""Keys, transfers, messages from outside and operations, against two `rasa run` servers that share a Redis.

The first server has two workers. The last test stops the second server.
"""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from rasa_audio_intent.channels import stream_token
from tests.channels.bank import BALANCE_REPLY, run_action_server, train_bank_bot
from tests.channels.clients import (
    CLIENT_CLASSES,
    AudioSocketCallClient,
    TwilioCallClient,
    WebCallClient,
    post_twilio_webhook,
    wait_until,
)
from tests.channels.server import HTTP_SESSION, TWILIO_TOKEN, run_redis_server, serve_model
from tests.channels.test_calls import run_on_each_transport, wait_for_turn_count

PIN = "7391"
DESTINATION = "+12025550100"


@pytest.fixture(scope="module")
def action_server():
    with run_action_server() as server:
        yield server


@pytest.fixture(scope="module")
def bank_servers(requires_redis, action_server, tmp_path_factory):
    model_path = train_bank_bot(tmp_path_factory.mktemp("bank"))
    settings = {"silence_timeout_seconds": 600, "drain_timeout_seconds": 6}
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        options = {"redis_port": stack.enter_context(run_redis_server()), "action_url": action_server.url}
        contexts = [serve_model(model_path, settings, worker_count=count, **options) for count in (2, 1)]
        yield list(pool.map(stack.enter_context, contexts))


def create_client(client_class, server, other_server, **client_options):
    if client_class is TwilioCallClient:
        client_options["webhook_server"] = other_server
    return client_class(server, **client_options)


async def fetch_outcome(client, server):
    """Return what the provider learns after the connection has closed. Asterisk's dialplan asks `server`."""
    await wait_until(lambda: client.is_closed)
    if isinstance(client, WebCallClient):
        return {key: value for key, value in client.events[-1].items() if key in ("reason", "destination")}
    if isinstance(client, TwilioCallClient):
        return [(element.tag, element.text) for element in (await client.fetch_twiml()).iter()][1:]
    return HTTP_SESSION.get(f"{server.url}/webhooks/audiosocket/calls/{client.sender}").text


async def send_keys(client, keys):
    for key in keys:
        await client.send_dtmf_digit(key)


async def listen_to_reply(client):
    """Wait for the next reply to start and to end. Return its duration in seconds."""
    start_seconds = client.played_seconds
    await client.wait_for_reply_audio()
    await client.wait_for_playback_end(idle_seconds=0.5)
    return client.played_seconds - start_seconds


def test_call_with_speech_pin_button_repetition_and_transfer(bank_servers, synthesize_clip):
    server, other_server = bank_servers
    texts = (
        "I want to make a payment.",
        "Two hundred and fifty dollars.",
        "The savings account, please.",
        "Sorry, could you say that again?",
        "Let me talk to a person.",
    )
    request, amount, choice, repetition, transfer = (synthesize_clip(text).samples for text in texts)

    async def run_call(client_class):
        async with create_client(client_class, server, other_server) as client:
            await listen_to_reply(client)
            for answer in (request, amount):
                await client.stream_audio(answer)
                await listen_to_reply(client)
            await send_keys(client, f"{PIN}#")
            await client.wait_for_reply_audio(duration_seconds=1.5)
            await client.stream_audio(choice)
            await wait_for_turn_count(client, 5)
            await client.wait_for_playback_end()
            await client.stream_audio(repetition)
            assert await listen_to_reply(client) > 0.5
            await client.stream_audio(transfer)
            outcome = await fetch_outcome(client, other_server)
        assert (
            outcome
            == {
                WebCallClient: {"reason": "transfer", "destination": DESTINATION},
                TwilioCallClient: [("Dial", None), ("Number", DESTINATION)],
                AudioSocketCallClient: f"transfer:{DESTINATION}",
            }[client_class]
        )
        intents = await wait_for_turn_count(client, 7)
        assert intents == ["call_started", "pay", "inform", "inform", "inform", "agent", "call_ended"]
        slots = other_server.get_tracker(client.sender)["slots"]
        assert (slots["amount"], slots["pin"], slots["account"]) == ("$250", PIN, "savings")
        assert "person" in slots["last_text"], "`call_ended` must not erase a `from_text` slot"
        if client_class is WebCallClient:
            assert [(reply["text"], "repeated" in reply) for reply in client.get_events("reply")[-4:-2]] == [
                ("Paid from savings.", False),
                ("Paid from savings.", True),
            ]
            turn_events = [{**event, "timestamp": 0} for event in client.get_events("turn")]
            assert PIN not in str(turn_events)
        await wait_until(
            lambda: any(line["sender_id"] == client.sender for line in server.read_log_records("audio.call"))
        )
        log_records = [line for line in server.read_log_records("audio.turn") if line["sender_id"] == client.sender]
        assert [(line["source"], line["outcome"], line["intent"], line["sensitive"]) for line in log_records[2:6]] == [
            ("speech", "handled", "inform", False),
            ("keys", "handled", None, True),
            ("speech", "handled", "inform", False),
            ("speech", "repaired", log_records[5]["intent"], False),
        ]

    run_on_each_transport(run_call)
    log_text = server.log_path.read_text().lower()
    assert not any(words in log_text for words in (f'"{PIN}"', f"'{PIN}'", "savings", "$250", "+15005550006"))


def test_keys_before_a_disconnection_reach_the_bot_and_the_metrics_of_all_workers(bank_servers, action_server):
    server = bank_servers[0]
    keys, call_count = "1" + 3 * "34567", 2 * len(CLIENT_CLASSES)
    counts_before = server.sum_metric("turns_total", source="keys"), server.sum_metric("calls_total")
    action_server.get_fault = lambda sender_id: 1

    async def run_call(client_class):
        async with client_class(server) as client:
            await client.wait_for_reply_audio()
            await send_keys(client, keys)
            await client.hang_up()
        assert (await wait_for_turn_count(client, len(keys) + 2))[-1] == "call_ended"
        assert "".join(event["text"] or "" for event in server.get_events(client.sender, "user")) == keys

    async def run_calls():
        await asyncio.gather(*map(run_call, 2 * list(CLIENT_CLASSES.values())))
        await wait_until(lambda: server.sum_metric("active_calls") == 0)

    asyncio.run(run_calls())
    action_server.get_fault = lambda sender_id: None
    for _ in range(8):  # Each scrape is a new connection, which either worker may accept.
        assert server.sum_metric("turns_total", source="keys") == counts_before[0] + call_count * len(keys)
        assert server.sum_metric("calls_total") == counts_before[1] + call_count
    assert server.sum_metric("queued_turns") == 0
    assert server.sum_metric("stage_seconds_count", stage="dialogue") >= call_count * len(keys)


def test_dead_action_server_gets_an_apology_and_the_call_continues(bank_servers, action_server):
    async def run_call():
        async with WebCallClient(bank_servers[1]) as client:
            await client.wait_for_event("turn_done")
            action_server.get_fault = lambda sender_id: "disconnect"
            await client.send_dtmf_digit("1")
            await client.wait_for_event("turn_done")
            assert client.get_events("notice")[-1]["kind"] == "apology"
            await client.wait_for_reply_audio(duration_seconds=1)
            action_server.get_fault = lambda sender_id: None
            await client.send_dtmf_digit("1")
            await client.wait_for_event("turn_done")
        assert client.get_events("reply")[-1]["text"] == BALANCE_REPLY.format(12)

    asyncio.run(run_call())
    assert bank_servers[1].sum_metric("turns_total", outcome="failed") == 1


def test_keyed_amount_is_one_turn_and_a_short_pin_fills_no_slot(bank_servers):
    async def run_call():
        async with WebCallClient(bank_servers[0], {"speak": False}) as client:
            await client.send_message({"type": "text", "text": "/pay"})
            await send_keys(client, "12*50#73#")
            await wait_for_turn_count(client, 4)
        return client.sender

    sender = asyncio.run(run_call())
    assert [event["text"] for event in bank_servers[0].get_events(sender, "user")[2:4]] == ["12.50", "73"]
    slots = bank_servers[0].get_tracker(sender)["slots"]
    assert (slots["amount"], slots["pin"], slots["requested_slot"]) == ("$12.50", None, "pin")


def test_reminder_and_triggered_intent_on_another_server_hang_up_a_live_call(bank_servers):
    server, other_server = bank_servers

    async def run_call(client_class, is_reminder):
        async with create_client(client_class, server, other_server) as client:
            greeting_seconds = await listen_to_reply(client)
            if is_reminder:
                await client.send_dtmf_digit("2")
            else:
                url = f"{other_server.url}/conversations/{client.sender}/trigger_intent?output_channel=latest"
                response = await asyncio.to_thread(HTTP_SESSION.post, url, json={"name": "close_line"})
                assert response.json()["messages"][0]["text"] == "We are closing."
            outcome = await fetch_outcome(client, other_server)
        assert client.played_seconds - greeting_seconds > 0.4
        expected = {
            WebCallClient: {"reason": "bot"},
            TwilioCallClient: [("Hangup", None)],
            AudioSocketCallClient: "ended",
        }
        assert outcome == expected[client_class]

    run_on_each_transport(
        lambda client_class: asyncio.gather(run_call(client_class, False), run_call(client_class, True))
    )


def test_twilio_stream_needs_a_fresh_token_for_its_call(bank_servers, monkeypatch):
    server = bank_servers[0]

    async def run_rejected_stream(build_parameters):
        client = TwilioCallClient(server)
        url, _ = await client.fetch_stream_twiml()
        await client.open_stream(url)
        for message in client.build_start_messages(await build_parameters(client)):
            await client.send_message(message)
        await client.socket.wait_closed()
        assert client.socket.close_code == 1008
        assert server.get_intents(client.sender) == []
        assert [element.tag for element in await client.fetch_twiml()] == ["Say", "Hangup"]

    async def omit_token(client):
        return {}

    async def use_token_of_another_call(client):
        return (await TwilioCallClient(server).fetch_stream_twiml())[1]

    async def use_expired_token(client):
        monkeypatch.setattr(stream_token, "TOKEN_LIFETIME_SECONDS", -2)
        return {"stream_token": stream_token.issue_stream_token(TWILIO_TOKEN, client.sender)}

    for build_parameters in (omit_token, use_token_of_another_call, use_expired_token):
        asyncio.run(run_rejected_stream(build_parameters))


def test_twilio_caller_hears_a_message_after_a_lost_stream_or_an_unanswered_transfer(bank_servers):
    server, other_server = bank_servers

    async def run_calls():
        async with TwilioCallClient(server, other_server) as client:
            await client.wait_for_reply_audio()
        await wait_for_turn_count(client, 2)
        assert [element.tag for element in await client.fetch_twiml()] == ["Say", "Hangup"]
        async with TwilioCallClient(server, other_server) as client:
            await client.send_dtmf_digit("0")
            await wait_until(lambda: client.is_closed)
        action_url = (await client.fetch_twiml()).find("Dial").get("action")
        for status, expected_tags in (("no-answer", ["Say", "Hangup"]), ("completed", ["Hangup"])):
            assert [verb.tag for verb in await client.fetch_twiml(action_url, DialCallStatus=status)] == expected_tags

    asyncio.run(run_calls())
    route = "/webhooks/twilio_stream/stream_ended"
    assert post_twilio_webhook(server, {"CallSid": "CA1"}, token="wrong", route=route).status_code == 403


def test_query_of_a_twilio_redirect_becomes_stream_parameters(bank_servers):
    route = "/webhooks/twilio_stream/webhook?plan=gold%20%26%20co&stream_token=x"
    twiml = ElementTree.fromstring(post_twilio_webhook(bank_servers[0], {"CallSid": "CA1"}, route=route).content)
    parameters = {parameter.get("name"): parameter.get("value") for parameter in twiml.iter("Parameter")}
    assert parameters["plan"] == "gold & co"
    stream_token.check_stream_token(TWILIO_TOKEN, "CA1", parameters["stream_token"])


def test_health_needs_no_token_and_metrics_do(bank_servers):
    server = bank_servers[1]
    health = server.get_health()
    assert (health.status_code, health.json()["status"]) == (200, "ready")
    assert health.json()["synthesizer"]["replies"] == "piper"
    assert HTTP_SESSION.get(f"{server.url}/webhooks/twilio_stream/health").status_code == 200
    assert HTTP_SESSION.get(f"{server.url}/webhooks/audio/metrics").status_code == 401


def test_sigterm_refuses_new_calls_and_lets_active_calls_continue_until_the_deadline(bank_servers):
    other_server, server = bank_servers

    async def run_calls():
        async with AudioSocketCallClient(server) as finishing, WebCallClient(server) as overrunning:
            await asyncio.gather(finishing.wait_for_reply_audio(), overrunning.wait_for_reply_audio())
            server.process.send_signal(signal.SIGTERM)
            await wait_until(lambda: server.get_health().status_code == 503)
            assert server.get_health().json()["status"] == "draining"
            await finishing.send_dtmf_digit("0")
            async with WebCallClient(server) as web_client, AudioSocketCallClient(server) as phone_client:
                await wait_until(lambda: web_client.is_closed)
                assert web_client.socket.close_code == 1013
                assert await fetch_outcome(phone_client, other_server) == "refused"
            assert b"<Reject" in post_twilio_webhook(server, {"CallSid": "CA2"}).content
            assert server.sum_metric("refused_calls_total", reason="draining") == 3
            assert await fetch_outcome(finishing, server) == f"transfer:{DESTINATION}"
            assert await fetch_outcome(overrunning, server) == {"reason": "shutdown"}
        return overrunning.sender

    sender = asyncio.run(run_calls())
    assert server.process.wait(60) == 0
    assert other_server.get_intents(sender) == ["call_started", "call_ended"]
