import asyncio
import shutil
import sqlite3
import stat
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import numpy as np
import pytest

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.capture import store as store_module
from rasa_audio_intent.capture.recorder import MAX_PENDING_TURNS, TurnRecorder
from rasa_audio_intent.capture.store import DATABASE_NAME, CaptureError, CaptureStore, MissingTurnError, TurnFilter
from rasa_audio_intent.text.dialogue_context import DialogueContext
from tests.capture.turns import NOISE_CLIP, build_rejected_turn, build_turn

DAY_SECONDS = 86_400


@pytest.fixture
def store(tmp_path):
    return CaptureStore(tmp_path / "captures")


def list_texts(store, **filter_fields):
    return [turn["text"] for turn in store.list_turns(TurnFilter(**filter_fields), limit=500)[0]]


def record_turns(recorder, *turns):
    for turn in turns:
        recorder.record_turn(turn)
    asyncio.run(recorder.flush_turns())


def add_turns(store, turn_count):
    for _ in range(turn_count):
        store.add_turn(build_turn(), 1)


def test_audio_context_and_parse_are_stored_privately_and_untracked(store):
    store.add_turn(turn := build_turn(context=DialogueContext(prompt="Which drink?")), 1)
    stored_turn = store.get_turn(turn.id)
    assert (stored_turn["parse"], stored_turn["context"]["prompt"]) == (turn.parse, "Which drink?")
    np.testing.assert_allclose(AudioClip.from_bytes(store.get_audio(turn.id)).samples, NOISE_CLIP.samples, atol=1e-4)
    assert stat.S_IMODE((store.directory / DATABASE_NAME).stat().st_mode) == 0o600
    assert (store.directory / ".gitignore").read_text() == "*\n"


def test_turns_are_ordered_by_doubt_and_filtered(store):
    turns = [
        build_rejected_turn("ÄPFEL 100%"),
        build_turn("near tie", [("order", 0.51), ("cancel", 0.49)]),
        build_turn("small lead", [("cancel", 0.7), ("order", 0.3)], channel_name="twilio_stream"),
        build_turn("certain", sender_id="CA1"),
    ]
    for turn in turns:
        store.add_turn(turn, 1)
    store.set_review(turns[1].id, {"destinations": ["tests"]})
    assert list_texts(store) == ["ÄPFEL 100%", "near tie", "small lead", "certain"]
    page, total_count = store.list_turns(TurnFilter(), limit=1, offset=1, is_newest_first=True)
    assert ([turn["text"] for turn in page], total_count) == (["small lead"], 4)
    assert list_texts(store, status="reviewed") == ["near tie"]
    assert list_texts(store, status="new", doubt="low_margin") == ["small lead"]
    assert list_texts(store, intent="cancel") == list_texts(store, channel="twilio_stream") == ["small lead"]
    assert list_texts(store, search="äpfel") == list_texts(store, search="%") == ["ÄPFEL 100%"]
    assert list_texts(store, search="CA1") == ["certain"]


def test_expired_turns_are_hidden_then_erased_from_the_file(store):
    expired_turn = build_turn("expired secret", timestamp=time.time() - 8 * DAY_SECONDS, channel_name="removed")
    store.add_turn(expired_turn, 7)
    store.add_turn(build_turn("shortened secret", timestamp=time.time() - 3 * DAY_SECONDS), 7)
    store.add_turn(build_turn("other channel", timestamp=time.time() - 3 * DAY_SECONDS, channel_name="other"), 7)
    assert list_texts(store) == ["other channel", "shortened secret"]
    with pytest.raises(MissingTurnError):
        store.get_audio(expired_turn.id)
    assert b"secret" in (store.directory / DATABASE_NAME).read_bytes()

    async def run_first_expiry():
        recorder = TurnRecorder(store, retention_days=2)
        task = asyncio.create_task(recorder.run_expiry_loop("audio"))
        await asyncio.sleep(0)
        await recorder.flush_turns()
        task.cancel()

    asyncio.run(run_first_expiry())
    assert list_texts(store) == ["other channel"]
    content = b"".join(path.read_bytes() for path in store.directory.iterdir())
    assert b"secret" not in content
    assert content.count(b"fLaC") == 1


def test_concurrent_processes_create_and_share_one_database(store):
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        list(pool.map(add_turns, [store] * 3, [30] * 3))
    assert len(list_texts(store)) == 90


def test_newer_format_version_is_refused(store):
    add_turns(store, 1)
    with closing(sqlite3.connect(store.directory / DATABASE_NAME)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(CaptureError, match="format version 2"):
        list_texts(store)


def test_full_disk_logs_one_warning_and_capture_recovers(store, monkeypatch, caplog):
    recorder = TurnRecorder(store, 1)
    with monkeypatch.context() as patch:
        patch.setattr(store_module, "MIN_FREE_BYTES", 1 << 62)
        record_turns(recorder, build_turn("first"), build_turn("second"))
    assert ["MB free" in record.message for record in caplog.records] == [True]
    shutil.rmtree(store.directory)
    record_turns(recorder, build_turn("third"))
    assert list_texts(store) == ["third"]


def test_corrupt_database_is_logged_and_not_raised(store, caplog):
    store.directory.mkdir()
    (store.directory / DATABASE_NAME).write_text("not a database" * 100)
    record_turns(TurnRecorder(store, 1), build_turn())
    assert "file is not a database" in caplog.text


def test_stalled_disk_neither_blocks_nor_queues_without_limit(store, monkeypatch):
    disk_ready, written_turns = threading.Event(), []
    monkeypatch.setattr(
        CaptureStore, "add_turn", lambda _, turn, __: disk_ready.wait(30) and written_turns.append(turn)
    )
    recorder = TurnRecorder(store, 1)
    for _ in range(MAX_PENDING_TURNS + 10):
        recorder.record_turn(build_turn())
    assert not written_turns
    disk_ready.set()
    record_turns(recorder)
    assert len(written_turns) == MAX_PENDING_TURNS
