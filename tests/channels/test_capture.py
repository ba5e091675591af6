"""Tests capture and the review routes on a running server."""

import asyncio
import shutil
import uuid

import numpy as np
import psutil
import pytest

from rasa_audio_intent import AudioClip
from rasa_audio_intent.capture.store import TurnFilter
from tests.capture.turns import build_turn
from tests.channels.capture_bot import get_bot_directory, get_store
from tests.channels.clients import CLIENT_CLASSES, WebCallClient, wait_until
from tests.channels.server import HTTP_SESSION, TOKEN

HOURS_QUESTION = "What time do you close?"
SPEED = 3


def send_review_request(server, method, path, token=TOKEN, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"{server.url}/webhooks/audio/review/{path}"
    return HTTP_SESSION.request(method, url, headers=headers, timeout=60, **options)


def list_turns(server, sender):
    return get_store(server).list_turns(TurnFilter(search=sender), limit=50, is_newest_first=True)[0][::-1]


async def speak_on_every_transport(server, clip):
    """Send `clip` as one turn of three calls and of an upload. Return the sender ids."""

    async def run_call(client_class):
        async with client_class(server, speed=SPEED) as client:
            await client.wait_for_reply_audio()
            await client.stream_audio(clip.samples)
            await wait_until(lambda: "faq" in (intents := server.get_intents(client.sender)) or "hours" in intents)
            return client.sender

    senders = await asyncio.gather(*map(run_call, CLIENT_CLASSES.values()))
    return [*senders, server.post_audio("webhook", clip.to_bytes()).headers["X-Sender"]]


def test_turns_of_all_transports_and_uploads_are_captured(capture_server, synthesize_clip):
    async def run_scenario():
        senders = await speak_on_every_transport(capture_server, synthesize_clip(HOURS_QUESTION))
        return [await wait_until(lambda sender=sender: list_turns(capture_server, sender)) for sender in senders]

    turns = [turn for (turn,) in asyncio.run(run_scenario())]
    assert [turn["channel"] for turn in turns] == ["audio", "twilio_stream", "audiosocket", "audio"]
    for turn in turns:
        audio = send_review_request(capture_server, "GET", f"turns/{turn['id']}/audio")
        assert audio.headers["Cache-Control"] == "no-store"
        assert capture_server.post_audio("parse", audio.content).json()["intent"]["name"] == turn["intent"] == "hours"


def test_default_settings_write_no_caller_audio_to_disk(server, capture_server, synthesize_clip):
    """The kernel counts a process's writes to any file, including a temporary one and those of native code."""
    samples = np.pad(synthesize_clip(HOURS_QUESTION).samples, 4000)
    clip = AudioClip(samples + np.random.default_rng(0).normal(0, 0.003, len(samples)).astype(np.float32))

    def count_written_bytes(measured_server):
        process = psutil.Process(measured_server.process.pid)
        initial_count = process.io_counters().write_bytes
        asyncio.run(speak_on_every_transport(measured_server, clip))
        return process.io_counters().write_bytes - initial_count

    compressed_size = len(clip.to_bytes("FLAC"))
    if not hasattr(psutil.Process, "io_counters") or not (captured_size := count_written_bytes(capture_server)):
        pytest.skip("this system does not count the bytes that a process writes to disk")
    assert captured_size > compressed_size
    count_written_bytes(server)  # Fills the cache of the bot's replies.
    initial_paths = set(get_bot_directory(server).rglob("*"))
    # Only the log grows, by less than one of the four clips.
    assert count_written_bytes(server) < compressed_size
    assert set(get_bot_directory(server).rglob("*")) == initial_paths
    assert "Capture is off" in send_review_request(server, "GET", "turns").json()["error"]


def test_sensitive_answers_and_parse_requests_are_not_captured(capture_server, synthesize_clip):
    clips = [synthesize_clip(text) for text in ("I want to pay.", "What do you sell?", HOURS_QUESTION)]

    async def run_scenario():
        async with WebCallClient(capture_server, {"speak": False}, stream_continuously=False) as client:
            await client.wait_for_event("turn_done")
            for clip in clips:
                await client.send_push_to_talk(clip.samples)
                await client.wait_for_event("turn_done")
        upload_sender = uuid.uuid4().hex
        capture_server.post_audio(f"parse?sender={upload_sender}", clips[0].to_bytes())
        for clip in clips:
            capture_server.post_audio(f"webhook?sender={upload_sender}", clip.to_bytes())
        for sender in (client.sender, upload_sender):
            await wait_until(lambda sender=sender: "hours" in str(list_turns(capture_server, sender)))
            assert [turn["intent"] for turn in list_turns(capture_server, sender)] == ["pay", "hours"]

    asyncio.run(run_scenario())


def test_repeated_question_is_a_doubt_and_accepted_name_is_not(capture_server, synthesize_clip):
    sender = uuid.uuid4().hex
    for text in ("Can I get a tea?", "Blue skies.", "A large one.", "Maria."):
        capture_server.post_audio(f"webhook?sender={sender}", synthesize_clip(text).to_bytes())
    asyncio.run(wait_until(lambda: len(list_turns(capture_server, sender)) == 4))
    _, repeated_turn, _, name_turn = list_turns(capture_server, sender)
    assert (repeated_turn["doubts"], name_turn["doubts"]) == (["rejected", "asked_again"], [])


def test_unwritable_capture_directory_does_not_affect_turn(capture_server, synthesize_clip):
    shutil.rmtree(directory := get_store(capture_server).directory)
    directory.touch()
    try:
        replies = capture_server.post_audio("webhook", synthesize_clip(HOURS_QUESTION).to_bytes()).json()
        asyncio.run(wait_until(lambda: "Turns are not being captured" in capture_server.log_path.read_text()))
    finally:
        directory.unlink()
    assert [reply["text"] for reply in replies] == ["We're open until six."]


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", path) for path in ("choices", "turns", "turns/1", "turns/1/audio")]
    + [("POST", "turns/1"), ("DELETE", "turns/1")],
)
def test_review_routes_reject_wrong_token_and_anonymous_client(capture_server, strict_server, method, path):
    assert send_review_request(capture_server, method, path, token="wrong").status_code == 401
    assert send_review_request(strict_server, method, path, token=None).status_code == 401


@pytest.mark.parametrize(
    ("body", "expected_error"),
    [
        ('{"destination": "tests", "intent": "hour"}', "Did you mean 'hours'"),
        ('{"destination": "tests", "intent": "call_started"}', "has no examples"),
        ('{"destination": "other.csv", "intent": "hours"}', "`destination`"),
        (r'{"destination": "tests", "intent": "hours", "text": "\ud800"}', "`text` must not contain"),
        ("{", "must be a JSON object"),
    ],
)
def test_invalid_correction_is_rejected(capture_server, body, expected_error):
    get_store(capture_server).add_turn(turn := build_turn(), 1)
    response = send_review_request(capture_server, "POST", f"turns/{turn.id}", data=body)
    assert response.status_code == 400
    assert expected_error in response.json()["error"]
    assert get_store(capture_server).get_turn(turn.id)["review"] is None
