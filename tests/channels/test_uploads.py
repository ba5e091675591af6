import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from rasa_audio_intent import AudioClip
from tests.channels.server import HTTP_SESSION, TOKEN

SILENCE = AudioClip(np.zeros(16000, np.float32))
NOISE = AudioClip(np.random.default_rng(0).normal(0, 0.05, 32000).astype(np.float32))


def post_turn(server, sender, clip):
    response = server.post_audio(f"webhook?sender={sender}", clip.to_bytes())
    assert response.status_code == 200
    return [reply["text"] for reply in response.json() if "text" in reply]


def start_upload(server, headers):
    """Send the request line and `headers`, but no body."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(f"POST /webhooks/audio/parse HTTP/1.1\r\nHost: bot\r\n{headers}\r\n\r\n".encode())
    return connection


def read_status_code(connection):
    with connection:
        return int(connection.recv(4096).split()[1])


def test_raw_multipart_and_chunked_uploads_return_same_parse(server, synthesize_clip):
    flac = synthesize_clip("Could I get a hot chocolate, please?").to_bytes("FLAC")
    parse = server.post_audio("parse", flac).json()
    assert parse["intent"]["name"] == parse["intent_ranking"][0]["name"] == "order"
    assert [(entity["entity"], entity["value"]) for entity in parse["entities"]] == [("drink", "hot chocolate")]
    assert parse["audio"]["rejection"] is None
    assert set(parse["audio"]["nearest"][0]) == {"text", "intent", "score"}
    assert server.post_audio("parse", files={"any name": ("call.wav", flac, "audio/wav")}).json() == parse
    assert server.post_audio("parse", iter([flac[:999], flac[999:]])).json() == parse


def test_webhook_response_matches_rest_channel(server, synthesize_clip):
    text_response = HTTP_SESSION.post(
        f"{server.url}/webhooks/rest/webhook", json={"sender": "Zoë", "message": "when are you open"}
    )
    audio_response = server.post_audio("webhook?sender=Zoë", synthesize_clip("How late do you stay open?").to_bytes())
    assert audio_response.json() == text_response.json()
    assert audio_response.json()[0]["text"].startswith("We're open")


def test_documented_connector_responds_at_documented_route(server, synthesize_clip):
    url = f"{server.url}/webhooks/VoiceNotes/note"
    response = HTTP_SESSION.post(url, synthesize_clip("How late do you stay open?").to_bytes()).json()
    assert "open" in response["heard"] and response["replies"][0]["text"].startswith("We're open")
    assert HTTP_SESSION.post(url, b"not audio").status_code == 400


def test_tracker_stores_no_audio(server, synthesize_clip):
    post_turn(server, "private", synthesize_clip("Could I get a hot chocolate, please?"))
    [user_event] = server.get_events("private", "user")
    assert "hot chocolate" in user_event["text"].lower()
    assert user_event["input_channel"] == "audio"
    assert "audio" not in user_event["metadata"]
    assert len(json.dumps(user_event)) < 5000


def test_text_message_is_never_read_as_file_path(server, synthesize_clip, tmp_path):
    (recording := tmp_path / "a.wav").write_bytes(synthesize_clip("Could I get a hot chocolate, please?").to_bytes())
    for message in ({"message": f"@{recording}"}, {"message": "hello", "metadata": {"audio": str(recording)}}):
        HTTP_SESSION.post(f"{server.url}/webhooks/rest/webhook", json={"sender": "paths", **message})
    user_events = server.get_events("paths", "user")
    assert [event["text"] for event in user_events] == [f"@{recording}", "hello"]
    assert not any(event["parse_data"]["entities"] for event in user_events)


def test_in_form_no_speech_starts_no_turn_and_unlisted_name_fills_its_slot(server, synthesize_clip):
    post_turn(server, "form", synthesize_clip("Could I get a hot chocolate, please?"))
    assert post_turn(server, "form", synthesize_clip("A large one.")) == ["What name shall I put on the cup?"]
    events_before = server.get_tracker("form")["events"]
    for clip, reason in ((SILENCE, "silence"), (NOISE, "no_speech")):
        response = server.post_audio("webhook?sender=form", clip.to_bytes())
        assert (response.json(), response.headers["X-Audio-Rejection"]) == ([], reason)
        parse = server.post_audio("parse", clip.to_bytes()).json()
        assert (parse["intent"]["name"], parse["text"], parse["entities"]) == ("nlu_fallback", "", [])
    assert server.get_tracker("form")["events"] == events_before

    [confirmation] = post_turn(server, "form", synthesize_clip("Elizabeth Robinson."))
    assert "elizabeth robinson" in confirmation.lower()
    parse = server.get_events("form", "user")[-1]["parse_data"]
    assert (parse["intent"]["name"], parse["audio"]["rejection"]) == ("inform", None)
    assert server.get_tracker("form")["slots"]["name"].lower().startswith("elizabeth robinson")


@pytest.mark.usefixtures("requires_redis")
def test_conversation_alternates_between_two_servers_sharing_redis(server, strict_server, synthesize_clip):
    utterances = "Could I get a hot chocolate, please?", "A large one.", "Maria.", "Yes."
    replies = [
        post_turn(replica, "roaming", synthesize_clip(text))
        for replica, text in zip(2 * [server, strict_server], utterances)
    ]
    assert replies[-1] == ["Your hot chocolate will be ready in five minutes."]


def test_concurrent_turns_receive_their_own_replies(server, synthesize_clip):
    clips = {"We're open": synthesize_clip("How late do you stay open?"), "Welcome": synthesize_clip("Good evening!")}
    expected_prefixes = 6 * list(clips)
    with ThreadPoolExecutor(len(expected_prefixes)) as pool:
        replies = pool.map(
            lambda index: post_turn(server, f"concurrent-{index}", clips[expected_prefixes[index]]),
            range(len(expected_prefixes)),
        )
    assert all(reply.startswith(prefix) for [reply], prefix in zip(replies, expected_prefixes))


@pytest.mark.parametrize("route", ["parse", "webhook?sender=intruder", f"parse?token={TOKEN}"])
@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], "é"])
def test_invalid_token_is_rejected(server, route, token):
    response = server.post_audio(route, SILENCE.to_bytes(), token)
    assert response.status_code == 401
    assert "token" in response.json()["error"]


def test_token_and_content_length_are_checked_before_body_is_read(server):
    assert read_status_code(start_upload(server, "Content-Length: 1000")) == 401
    assert read_status_code(start_upload(server, f"Authorization: Bearer {TOKEN}\r\nContent-Length: 26000000")) == 413


def test_server_assigns_sender_ids_of_anonymous_clients(strict_server, synthesize_clip):
    def post_anonymous_turn(requested_sender, text):
        response = strict_server.post_audio(
            f"webhook?sender={requested_sender}", synthesize_clip(text).to_bytes(), token=None
        )
        return response.headers["X-Sender"], response.json()[0]["text"]

    post_turn(strict_server, "owner", synthesize_clip("Good evening!"))
    sender, _ = post_anonymous_turn("owner", "Could I get a hot chocolate, please?")
    assert sender != "owner"
    assert strict_server.get_intents("owner") == ["greet"]
    assert post_anonymous_turn(sender, "A large one.") == (sender, "What name shall I put on the cup?")
    unissued_sender = f"anonymous-{32 * '0'}"
    assert post_anonymous_turn(unissued_sender, "Good evening!")[0] != unissued_sender
    assert strict_server.post_audio("parse", SILENCE.to_bytes(), "wrong").status_code == 401


@pytest.mark.parametrize(
    ("request_options", "expected_status", "expected_error"),
    [
        ({"audio": b""}, 400, "empty"),
        ({"audio": b"<html>Not found</html>"}, 400, "audio"),
        ({"audio": AudioClip(np.zeros(31 * 16000, np.float32)).to_bytes("FLAC")}, 413, "30"),
        ({"files": {"a": SILENCE.to_bytes(), "b": SILENCE.to_bytes()}}, 400, "one audio file"),
        ({"audio": b"--", "headers": {"Content-Type": "multipart/form-data"}}, 400, "multipart"),
    ],
    ids=["empty", "not audio", "too long", "two files", "no boundary"],
)
def test_invalid_uploads_are_rejected_with_cause(server, request_options, expected_status, expected_error):
    response = server.post_audio("parse", **request_options)
    assert response.status_code == expected_status
    assert expected_error in response.json()["error"]


def test_overlong_or_null_byte_sender_is_rejected(server):
    for sender in (256 * "a", "a%00b"):
        assert server.post_audio(f"webhook?sender={sender}", SILENCE.to_bytes()).status_code == 400


def test_chunked_upload_is_rejected_at_size_limit(strict_server):
    assert strict_server.post_audio("parse", iter(11 * [bytes(100_000)])).status_code == 413


def test_uploads_above_max_uploads_are_rejected_until_stalled_upload_closes(strict_server):
    with ExitStack() as stalled_uploads:
        for _ in range(2):
            upload = stalled_uploads.enter_context(
                start_upload(strict_server, "Content-Length: 99\r\nExpect: 100-continue")
            )
            assert b"100 Continue" in upload.recv(4096)
        assert strict_server.post_audio("parse", SILENCE.to_bytes()).status_code == 429
    assert 200 in (strict_server.post_audio("parse", SILENCE.to_bytes()).status_code for _ in range(5))
