"""Seeded mutations of valid input, sent to the test's local server. The full run: MUTATIONS=5000 pytest THIS_FILE"""

import asyncio
import copy
import json
import os
import random
import uuid
from contextlib import suppress

import numpy as np
import pytest
from websockets.frames import Close

from tests.audio.files import FORMAT_ENCODERS
from tests.channels.clients import (
    CONNECTION_ERRORS,
    TIMEOUT_SECONDS,
    AudioSocketCallClient,
    TwilioCallClient,
    WebCallClient,
    encode_audiosocket_frame,
    encode_pcm,
)
from tests.channels.server import TOKEN

SEEDS = range(int(os.environ.get("MUTATIONS", 160)) // 4)
CONCURRENT_CALL_COUNT = 8
EDGE_CASE_VALUES = (
    None,
    True,
    -1,
    0,
    1.5,
    1e999,
    10**30,
    "",
    " ",
    "\0",
    "\ud800",
    "/restart",
    "é" * 3000,
    [],
    [[1]],
    {},
)
NOISE_PCM = encode_pcm(np.random.default_rng(0).normal(0, 0.1, 800))


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        # Offsets are biased toward the header, where parsers are most error-prone.
        offset = rng.randrange(min(len(data), rng.choice((8, 64, len(data)))) + 1)
        length = rng.choice((1, 2, 4, 64))
        match rng.randrange(6):
            case 0:
                del data[offset:]
            case 1:
                del data[offset : offset + length]
            case 2:
                data[offset:offset] = rng.randbytes(length)
            case 3:
                data[offset : offset + length] = length * rng.choice((b"\0", b"\xff", b"\x7f"))
            case _:
                data[offset : offset + length] = rng.randbytes(length)
    return bytes(data)


def mutate_json(message, rng):
    message = container = copy.deepcopy(message)
    while isinstance(container[key := rng.choice(list(container))], dict) and container[key] and rng.random() < 0.8:
        container = container[key]
    container[key] = rng.choice(EDGE_CASE_VALUES)
    if rng.random() < 0.2:
        del container[key]
    return message


def mutate_messages(messages, rng):
    """Return `messages` with one message modified, removed, duplicated or moved."""
    messages = list(messages)
    message = messages.pop(index := rng.randrange(len(messages)))
    if (random_value := rng.random()) < 0.2:
        for _ in range(rng.randrange(3)):
            messages.insert(rng.randrange(len(messages) + 1), message)
    elif isinstance(message, bytes):
        messages.insert(index, mutate_bytes(message, rng))
    elif random_value < 0.8:
        messages.insert(index, mutate_json(message, rng))
    else:
        messages.insert(index, mutate_bytes(json.dumps(message).encode(), rng).decode(errors="replace"))
    return messages


async def send_and_close(client, messages, rng):
    """The server must close the connection even if the mutation removed the hang-up message."""
    with suppress(*CONNECTION_ERRORS):
        for message in messages:
            await client.send_message(message)
        if rng.random() < 0.1:
            # The WebSocket framing is mutated too.
            client.socket.transport.write(mutate_bytes(b"\x81\x82\0\0\0\0{}", rng))
            client.socket.transport.write_eof()
        else:
            await client.socket.write_close_frame(Close(1000, ""))
        while True:
            await client.socket.recv()
    assert client.socket.close_code != 1011


async def run_mutated_websocket_call(server, rng):
    client = WebCallClient(server)
    await client.open_connection("audio/stream")
    messages = [
        {"type": "start", "token": TOKEN, "sender": f"mutant-{rng.random()}", "sample_rate": 16000, "speak": False},
        {"type": "mode", "hands_free": True},
        NOISE_PCM,
        {"type": "hold", "sample_rate": 8000},
        NOISE_PCM,
        {"type": "release"},
        {"type": "key", "key": "1"},
        {"type": "text", "text": "/thanks"},
        {"type": "stop"},
    ]
    await send_and_close(client, mutate_messages(messages, rng), rng)


async def run_mutated_twilio_call(server, rng):
    client = TwilioCallClient(server)
    url, parameters = await client.fetch_stream_twiml()
    await client.open_stream(url)
    messages = [
        *client.build_start_messages(parameters),
        client.build_media_message(NOISE_PCM),
        client.build_message("dtmf", track="inbound_track", digit="1"),
        client.build_message("mark", name="1"),
        client.build_message("stop", callSid=client.sender),
    ]
    await send_and_close(client, mutate_messages(messages, rng), rng)


async def run_mutated_audiosocket_call(server, rng):
    client = AudioSocketCallClient(server)
    await client.open_connection()
    messages = [
        encode_audiosocket_frame(client.UUID, uuid.UUID(client.sender).bytes),
        encode_audiosocket_frame(client.AUDIO, NOISE_PCM),
        encode_audiosocket_frame(0x12, NOISE_PCM),
        encode_audiosocket_frame(client.DTMF, b"1"),
        encode_audiosocket_frame(client.HANG_UP),
    ]
    with suppress(*CONNECTION_ERRORS):
        await client.send_message(b"".join(mutate_messages(messages, rng)))
        client.writer.write_eof()
        await client.reader.read()
    client.abort_connection()


def assert_server_responds(server, synthesize_clip):
    assert server.post_audio("parse", synthesize_clip("Good evening!").to_bytes()).json()["intent"]["name"] == "greet"


def test_mutated_uploads_return_result_or_client_error(server, synthesize_clip):
    files = [encode_file(synthesize_clip("Yes.").samples) for encode_file in FORMAT_ENCODERS.values()]
    status_codes = set()
    for seed in SEEDS:
        rng = random.Random(seed)
        body, headers = rng.choice(files), {}
        if rng.random() < 0.2:
            part_header = b'--edge\r\nContent-Disposition: form-data; name="audio"; filename="a.wav"\r\n\r\n'
            body, headers = (
                part_header + body + b"\r\n--edge--\r\n",
                {"Content-Type": "multipart/form-data; boundary=edge"},
            )
        response = server.post_audio(rng.choice(("parse", "webhook")), mutate_bytes(body, rng), headers=headers)
        assert response.status_code in (200, 400, 413), f"seed {seed}: {response.text}"
        assert response.status_code == 200 or response.json()["error"]
        status_codes.add(response.status_code)
    assert {200, 400} <= status_codes
    assert_server_responds(server, synthesize_clip)


@pytest.mark.parametrize(
    ("run_call", "client_class"),
    [
        (run_mutated_websocket_call, WebCallClient),
        (run_mutated_twilio_call, TwilioCallClient),
        (run_mutated_audiosocket_call, AudioSocketCallClient),
    ],
)
def test_mutated_calls_close_cleanly_and_next_call_succeeds(server, synthesize_clip, run_call, client_class):
    async def run_calls(seeds):
        for seed in seeds:
            await asyncio.wait_for(run_call(server, random.Random(seed)), TIMEOUT_SECONDS)

    async def run_all_calls():
        await asyncio.gather(
            *(run_calls(SEEDS[worker_index::CONCURRENT_CALL_COUNT]) for worker_index in range(CONCURRENT_CALL_COUNT))
        )
        async with client_class(server) as client:
            await client.wait_for_reply_audio()

    asyncio.run(run_all_calls())
    assert_server_responds(server, synthesize_clip)
