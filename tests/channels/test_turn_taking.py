"""Turn-taking with real speech and a `rasa run` process, over each transport."""

import asyncio

import numpy as np

from tests.channels.server import HTTP_SESSION
from tests.channels.test_calls import run_on_each_transport, wait_for_turn_count

ORDER = {"drink": "latte", "size": "large", "name": "Maria", "pickup_time": "4:30 pm"}
STALL_SECONDS = 1


async def start_pickup_form(client, **slots):
    """Skip to the first question that `slots` leave open."""
    await client.wait_for_playback_end(idle_seconds=0.5)
    url = f"{client.server.url}/conversations/{client.sender}"
    for route, body in (
        ("tracker/events", [{"event": "slot", "name": name, "value": value} for name, value in slots.items()]),
        ("trigger_intent?output_channel=latest", {"name": "order_ahead"}),
    ):
        (await asyncio.to_thread(HTTP_SESSION.post, f"{url}/{route}", json=body)).raise_for_status()
    await client.wait_for_reply_audio()


async def stall_connection(client, delay_seconds):
    """Delay one frame by `STALL_SECONDS`. The client then sends its backlog at once."""

    async def send_late(pcm):
        del client.send_audio
        await asyncio.sleep(STALL_SECONDS)
        await client.send_audio(pcm)

    await asyncio.sleep(delay_seconds)
    client.send_audio = send_late


def test_number_dictated_with_pauses_is_one_turn(server, synthesize_clip):
    groups = [synthesize_clip(text).samples for text in ("Three one two,", "five eight six,", "nine four two seven.")]
    pause = np.zeros(16000, np.float32)

    async def run_call(client_class):
        async with client_class(server) as client:
            await start_pickup_form(client, **ORDER)
            await client.stream_audio(np.concatenate([groups[0], pause, groups[1], pause, groups[2]]))
            intents = await wait_for_turn_count(client, 3)
        assert intents[:3] == ["call_started", "order_ahead", "inform"]
        answer = server.get_events(client.sender, "user")[2]
        assert [entity["value"] for entity in answer["parse_data"]["entities"]] == ["312-586-9427"]
        cut_reply = answer["metadata"]["interrupted_reply"]
        assert cut_reply["text"].startswith("What's your phone number?")
        assert 0 < len(cut_reply["played_text"]) < len(cut_reply["text"])

    run_on_each_transport(run_call)


def test_backchannel_and_early_okay_do_not_answer_confirmation(server, synthesize_clip):
    *backchannels, yes = (synthesize_clip(text).samples for text in ("Okay.", "I see.", "Yes."))

    async def run_call(client_class):
        async with client_class(server) as client:
            await start_pickup_form(client, **ORDER, phone_number="312-586-9427")
            for backchannel in backchannels:
                await client.wait_for_reply_audio(1)
                await client.stream_audio(backchannel)
            await client.wait_for_reply_audio(1)
            await client.wait_for_playback_end(idle_seconds=1.5)
            assert await wait_for_turn_count(client, 2) == ["call_started", "order_ahead"]
            await client.stream_audio(yes)
            intents = await wait_for_turn_count(client, 3)
        assert intents[2] == "affirm", server.get_events(client.sender, "user")[2]["text"]
        assert server.get_replies(client.sender)[-1] == "Your order will be ready at 4:30 pm."

    run_on_each_transport(run_call)


def test_network_stall_does_not_split_utterance(server, synthesize_clip):
    question = synthesize_clip("Could I get a large hot chocolate, please?").samples

    async def run_call(client_class):
        async with client_class(server) as client:
            await client.wait_for_reply_audio()
            await asyncio.gather(client.stream_audio(question), stall_connection(client, delay_seconds=1.2))
            assert await wait_for_turn_count(client, 2) == ["call_started", "order"]
        entities = server.get_events(client.sender, "user")[1]["parse_data"]["entities"]
        assert {"large", "hot chocolate"} <= {entity["value"] for entity in entities}

    run_on_each_transport(run_call)


def test_quiet_speech_is_detected_after_long_wait(server, synthesize_clip):
    stream = np.concatenate([np.zeros(30 * 16000), 0.1 * synthesize_clip("Good evening!").samples, np.zeros(32000)])
    stream += np.random.default_rng(0).normal(0, 0.001, len(stream))

    async def run_call(client_class):
        async with client_class(server, speed=8) as client:
            await client.stream_audio(stream)
            assert await wait_for_turn_count(client, 2) == ["call_started", "greet"]

    run_on_each_transport(run_call)
