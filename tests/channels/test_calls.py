"""End-to-end calls to a `rasa run` process, over each transport."""

import asyncio
import io
import json
import tarfile
import time
from xml.etree import ElementTree

import numpy as np
import pytest
import websockets

from tests.channels.clients import (
    CLIENT_CLASSES,
    AudioSocketCallClient,
    TwilioCallClient,
    WebCallClient,
    post_twilio_webhook,
    wait_until,
)
from tests.channels.server import HTTP_SESSION, TOKEN

MIN_HELP_REPLY_SECONDS = 5  # a lower bound on the duration of the bot's help reply


def run_on_each_transport(run_call):
    """Run the calls concurrently, which takes a third of the time and verifies that they are isolated."""

    async def run_calls():
        await asyncio.gather(*map(run_call, CLIENT_CLASSES.values()))

    asyncio.run(run_calls())


async def wait_for_turn_count(client, turn_count):
    """Poll the tracker until it has `turn_count` user turns, or for 60 s, and return their intents."""
    for _ in range(300):
        if len(intents := await asyncio.to_thread(client.server.get_intents, client.sender)) >= turn_count:
            break
        await asyncio.sleep(0.2)
    return intents


def test_call_with_dtmf_barge_in_form_and_hang_up(server, synthesize_clip):
    order, *answers, confirmation = (
        synthesize_clip(text).samples
        for text in ("Could I get a hot chocolate, please?", "A large one.", "Maria.", "Yes.")
    )

    async def run_call(client_class):
        async with client_class(server) as client:
            await client.wait_for_playback_end()
            seconds_before_help = client.played_seconds
            await client.send_dtmf_digit("9")
            await client.wait_for_reply_audio()
            await client.stream_audio(order)
            assert 0.2 <= client.played_seconds - seconds_before_help < MIN_HELP_REPLY_SECONDS / 2
            assert client_class is AudioSocketCallClient or client.get_events("clear")
            for answer in answers:
                await client.wait_for_reply_audio()
                await client.stream_audio(answer)
            # A yes counts only after the question has been played.
            await client.wait_for_reply_audio()
            await client.wait_for_playback_end()
            await client.stream_audio(confirmation)
            await client.wait_for_reply_audio()
            await client.hang_up()
            await wait_until(lambda: client.is_closed)
        intents = await wait_for_turn_count(client, 7)
        assert intents[:4] + intents[5:] == ["call_started", "key_pressed", "order", "inform", "affirm", "call_ended"]
        replies = server.get_replies(client.sender)
        assert replies[-2].lower().startswith("one large hot chocolate for maria")
        assert replies[-1] == "Your hot chocolate will be ready in five minutes."
        user_events = server.get_events(client.sender, "user")
        assert user_events[1]["parse_data"]["entities"] == [{"entity": "key", "value": "9"}]
        assert user_events[-1]["parse_data"]["entities"] == [{"entity": "reason", "value": "caller"}]
        assert client_class is not TwilioCallClient or user_events[0]["metadata"]["from"] == "+15005550006"

    run_on_each_transport(run_call)


def test_echo_causes_no_barge_in_and_bot_hangs_up_after_goodbye(server, synthesize_clip):
    goodbye = synthesize_clip("Okay, goodbye.").samples

    async def run_call(client_class):
        async with client_class(server, echo_gain=0.3) as client:
            await client.wait_for_playback_end(idle_seconds=1.5)
            assert not client.get_events("clear")
            assert await wait_for_turn_count(client, 1) == ["call_started"]
            greeting_seconds = client.played_seconds
            await client.stream_audio(goodbye)
            await wait_until(lambda: client.is_closed)
            assert client.played_seconds - greeting_seconds > 1
            assert client.played_seconds == pytest.approx(
                sum(event["duration_seconds"] for event in client.get_events("audio")), abs=0.2
            )
        assert await wait_for_turn_count(client, 3) == ["call_started", "goodbye", "call_ended"]
        assert server.get_events(client.sender, "user")[-1]["parse_data"]["entities"][0]["value"] == "bot"

    run_on_each_transport(run_call)


def test_silence_timeout_sends_caller_silent_then_ends_call(strict_server):
    async def run_call(client_class):
        async with client_class(strict_server) as client:
            start_time = time.monotonic()
            await wait_until(lambda: client.is_closed)
            # Asterisk times out on an idle socket and plays frames on arrival: 50 per second, without drift.
            assert (
                client_class is not AudioSocketCallClient
                or 0.8 < client.received_frame_count / 50 / (time.monotonic() - start_time) < 1.05
            )
        assert await wait_for_turn_count(client, 3) == ["call_started", "caller_silent", "call_ended"]
        assert strict_server.get_replies(client.sender)[-1] == "Are you still there?"
        assert strict_server.get_events(client.sender, "user")[-1]["parse_data"]["entities"][0]["value"] == "silence"

    run_on_each_transport(run_call)


def test_each_transport_rejects_calls_above_max_calls_and_keeps_active_calls(strict_server):
    async def run_call(client_class):
        async with client_class(strict_server) as first, client_class(strict_server) as second:
            await asyncio.gather(first.wait_for_reply_audio(), second.wait_for_reply_audio())
            if client_class is TwilioCallClient:
                twiml = await asyncio.to_thread(post_twilio_webhook, strict_server, {"CallSid": "CA3"})
                assert ElementTree.fromstring(twiml.content).find("Reject").get("reason") == "busy"
                with pytest.raises(websockets.InvalidStatusCode, match="429"):
                    await client_class(strict_server).open_stream()
            else:
                async with client_class(strict_server) as third:
                    await wait_until(lambda: third.is_closed)
                    assert [event["type"] for event in third.events] == [
                        "error" if client_class is WebCallClient else "hang_up"
                    ]
                    assert client_class is not WebCallClient or third.socket.close_code == 1013
            await first.send_dtmf_digit("1")
            assert (await wait_for_turn_count(first, 2))[1] == "key_1"
            second.abort_connection()
            assert (await wait_for_turn_count(second, 2))[-1] == "call_ended"
            # The call counts until its session has ended, which is shortly after the tracker is saved.
            channel_name = (await asyncio.to_thread(strict_server.get_tracker, second.sender))["latest_input_channel"]
            await wait_until(lambda: strict_server.sum_metric("active_calls", channel=channel_name) == 1)
            async with client_class(strict_server) as next_client:
                await next_client.wait_for_reply_audio()

    run_on_each_transport(run_call)


def test_invalid_tokens_and_signatures_are_rejected_before_audio(server):
    async def run_calls():
        async with WebCallClient(server, {"token": "wrong"}) as client:
            await wait_until(lambda: client.is_closed)
        assert [event["type"] for event in client.events] == ["error"]
        assert client.socket.close_code == 1008

        await client.open_connection("audio/stream")
        await client.send_message(bytes(640))
        assert "start" in json.loads(await client.socket.recv())["error"]
        await client.socket.wait_closed()

        for invalid_arguments in (
            {"token": "wrong"},
            {"url": "wss://elsewhere.example.org/webhooks/twilio_stream/stream"},
        ):
            with pytest.raises(websockets.InvalidStatusCode, match="403"):
                await TwilioCallClient(server).open_stream(**invalid_arguments)
        twilio_client = TwilioCallClient(server)
        await twilio_client.open_stream("wss://bot.example.org/webhooks/twilio_stream/stream/")
        await twilio_client.socket.close()

    asyncio.run(run_calls())
    assert post_twilio_webhook(server, {"CallSid": "CA1"}, token="wrong").status_code == 403
    assert HTTP_SESSION.post(f"{server.url}/webhooks/twilio_stream/webhook", {"CallSid": "CA1"}).status_code == 403


def test_caller_number_is_escaped_in_twiml(server):
    phone_number = '"/><Dial>&é'
    twiml = ElementTree.fromstring(post_twilio_webhook(server, {"CallSid": "CA1", "From": phone_number}).content)
    values = {parameter.get("name"): parameter.get("value") for parameter in twiml.iter("Parameter")}
    assert values.keys() == {"from", "stream_token"}
    assert values["from"] == phone_number


def test_audio_dtmf_and_text_turns_keep_their_order(server, synthesize_clip):
    async def run_call():
        async with WebCallClient(server, {"speak": False}, stream_continuously=False) as client:
            for _ in range(3):
                await client.send_push_to_talk(synthesize_clip("How late do you stay open?").samples)
                await client.send_dtmf_digit("1")
                await client.send_push_to_talk(np.zeros(8000))
                await client.send_message({"type": "text", "text": "thank you"})
            await client.hang_up()
            assert await wait_for_turn_count(client, 11) == [
                "call_started",
                *3 * ["faq", "key_1", "thanks"],
                "call_ended",
            ]
            assert not client.get_events("audio")

    asyncio.run(run_call())


def test_pause_shorter_than_trailing_silence_does_not_split_turn(server, synthesize_clip):
    def synthesize_trimmed(text):
        samples = synthesize_clip(text).samples
        first, *_, last = np.flatnonzero(np.abs(samples) > 0.03)
        return samples[first:last]

    async def run_call():
        async with WebCallClient(server, {"speak": False}, speed=2) as client:
            await client.stream_audio(
                np.concatenate(
                    [synthesize_trimmed("I'd like a large"), np.zeros(5600), synthesize_trimmed("hot chocolate.")]
                )
            )
            turn = await client.wait_for_event("turn")
            await client.stream_silence(1)
        assert {entity["value"] for entity in turn["parse"]["entities"]} == {"large", "hot chocolate"}
        assert len(client.get_events("turn")) == 1

    asyncio.run(run_call())


def test_utterance_is_finalized_when_stream_stops(server, synthesize_clip):
    async def run_call():
        async with WebCallClient(server, {"speak": False, "sample_rate": 32000}, stream_continuously=False) as client:
            samples = np.repeat(synthesize_clip("Good evening!").samples, 2)
            for chunk in np.array_split((samples * 32767).astype("<i2"), 4):
                await client.send_message(chunk.tobytes())
            assert (await client.wait_for_event("turn"))["parse"]["intent"]["name"] == "greet"

    asyncio.run(run_call())


def test_playback_resumes_after_barge_in_without_speech(server):
    async def run_call():
        async with WebCallClient(server) as client:
            await client.wait_for_reply_audio()
            await client.send_push_to_talk(np.zeros(8000))
            await client.wait_for_event("clear")
            ignored = await client.wait_for_event("ignored")
            await wait_until(lambda: client.get_events("audio")[-1]["timestamp"] > ignored["timestamp"])
        assert len(client.get_events("reply")) == 1

    asyncio.run(run_call())


def test_silence_event_does_not_fill_form_slot(strict_server):
    async def run_call():
        async with WebCallClient(strict_server, {"speak": False}) as client:
            await client.send_message({"type": "text", "text": "can I have a large hot chocolate"})
            await wait_until(lambda: len(client.get_events("turn_done")) == 3)
        question = "What name shall I put on the cup?"
        assert [reply["text"] for reply in client.get_events("reply")[1:]] == [
            question,
            "Are you still there?",
            question,
        ]

    asyncio.run(run_call())


@pytest.mark.parametrize(
    ("message", "expected_error"),
    [(b"\0", "16-bit"), ("[]", "JSON object"), ({"type": "key", "key": "11"}, "key"), ({"type": "text"}, "text")],
)
def test_protocol_violation_ends_call_with_error_message(server, message, expected_error):
    async def run_call():
        async with WebCallClient(server, {"speak": False}, stream_continuously=False) as client:
            await client.send_message(message)
            assert expected_error in (await client.wait_for_event("error"))["error"]
            await wait_until(lambda: client.is_closed)
        assert client.socket.close_code == 1008

    asyncio.run(run_call())


def test_flooding_stalled_and_oversized_clients_do_not_affect_other_calls(server, synthesize_clip):
    async def flood_server(client):
        while True:
            await client.send_message(bytes(64000))
            await asyncio.sleep(0)

    async def run_calls():
        misbehaving_clients = [WebCallClient(server, {"speak": False}, stream_continuously=False) for _ in range(3)]
        async with (
            misbehaving_clients[0] as flooding,
            misbehaving_clients[1] as typing,
            misbehaving_clients[2] as oversized,
            WebCallClient(server) as stalled,
        ):
            stalled.socket.transport.pause_reading()
            flood_task = asyncio.create_task(flood_server(flooding))
            await oversized.send_message(bytes(70000))
            for _ in range(100):
                await typing.send_message({"type": "hold"})
                await typing.send_message(bytes(64))
            async with WebCallClient(server, {"speak": False}) as client:
                await client.stream_audio(synthesize_clip("Good evening!").samples)
                assert (await client.wait_for_event("turn"))["parse"]["intent"]["name"] == "greet"
            assert "turns in a minute" in (await typing.wait_for_event("error"))["error"]
            await wait_until(lambda: oversized.is_closed)
            assert oversized.socket.close_code == 1009
            # The server rate-limits its reads, so backpressure fills the sender's write buffer.
            await wait_until(flooding.socket.transport.get_write_buffer_size)
            flood_task.cancel()

    asyncio.run(run_calls())


def test_model_replaced_during_call_handles_next_turn(strict_server, model_path, synthesize_clip, tmp_path):
    with (
        tarfile.open(model_path) as old_archive,
        tarfile.open(new_model_path := tmp_path / "new.tar.gz", "w:gz", compresslevel=1) as new_archive,
    ):
        for member in old_archive:
            content = old_archive.extractfile(member).read() if member.isfile() else b""
            if member.name == "metadata.json":
                content = content.replace(b"You're welcome.", b"My pleasure.")
                member.size = len(content)
            new_archive.addfile(member, io.BytesIO(content))

    async def run_call():
        async with WebCallClient(strict_server, {"speak": False}, stream_continuously=False) as client:
            await client.send_message({"type": "mode", "hands_free": False})
            await client.wait_for_event("reply")
            await client.send_push_to_talk(thanks := synthesize_clip("Thank you very much.").samples)
            assert (await client.wait_for_event("reply"))["text"] == "You're welcome."
            await asyncio.to_thread(
                HTTP_SESSION.put, f"{strict_server.url}/model", json={"model_file": str(new_model_path)}
            )
            await client.send_push_to_talk(thanks)
            assert (await client.wait_for_event("reply"))["text"] == "My pleasure."

    asyncio.run(run_call())


def test_debug_log_contains_no_token(strict_server, synthesize_clip):
    async def run_call():
        async with WebCallClient(strict_server, {"speak": False}) as client:
            await client.wait_for_event("turn_done")

    asyncio.run(run_call())
    strict_server.post_audio("parse", synthesize_clip("Good evening!").to_bytes())
    log = strict_server.log_path.read_text()
    assert "DEBUG" in log
    assert TOKEN not in log
    assert "array(" not in log
