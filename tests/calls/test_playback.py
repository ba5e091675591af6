"""The playback queue, with a fake transport and synthesis futures that each test resolves."""

import asyncio
import time
from concurrent.futures import Future
from functools import wraps

import numpy as np

from rasa_audio_intent.calls.echo import EchoDetector
from rasa_audio_intent.calls.playback import MAX_QUEUED_SENTENCES, PlaybackQueue
from rasa_audio_intent.errors import SynthesisError
from rasa_audio_intent.text.replies.reply import convert_reply_to_sentences

TIMEOUT_SECONDS = 10
LONG_SAMPLE_COUNT = 60 * 16000  # plays for longer than `TIMEOUT_SECONDS`


class PlaybackHarness:
    """The transport and the synthesizer of `queue`. `operations` has each played length, "clear" and each event."""

    def __init__(self, sample_counts):
        self.sample_counts = sample_counts  # by sentence; the future of any other sentence stays pending
        self.operations = []
        self.requests = []
        self.futures = {}
        self.acknowledgment = asyncio.Event()
        self.acknowledgment.set()
        self.queue = PlaybackQueue(self, EchoDetector(), self.submit_synthesis)

    def enqueue_text(self, text):
        self.queue.enqueue_response(text, convert_reply_to_sentences({"text": text}))

    def submit_synthesis(self, sentence):
        self.requests.append(sentence)
        future = self.futures[sentence] = Future()
        if sentence in self.sample_counts:
            future.set_result(np.zeros(self.sample_counts[sentence], np.float32))
        return future

    def play_audio(self, samples):
        self.operations.append(len(samples))

    def clear_audio(self):
        self.operations.append("clear")

    async def wait_for_playback(self):
        await self.acknowledgment.wait()

    def send_event(self, event_type, **fields):
        self.operations.append(event_type)


def run_in_event_loop(test):
    @wraps(test)
    def run_test(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), TIMEOUT_SECONDS))

    return run_test


async def wait_until(condition):
    while not condition():
        await asyncio.sleep(0.001)


@run_in_event_loop
async def test_sentences_play_in_order_and_empty_audio_is_skipped():
    harness = PlaybackHarness({"First one.": 10, "Second one.": 0, "Third one.": 30})
    harness.enqueue_text("First one. Second one.")
    harness.enqueue_text("Third one.")
    await harness.queue.drain_queue()
    assert harness.operations == [10, 30]
    assert not harness.queue.is_active


@run_in_event_loop
async def test_pause_clears_audio_and_resume_restarts_sentence_without_new_synthesis():
    harness = PlaybackHarness({"First one.": LONG_SAMPLE_COUNT})
    harness.enqueue_text("First one.")
    await wait_until(lambda: harness.operations)
    assert harness.queue.playback_end_time > time.monotonic()
    harness.queue.pause_playback()
    assert harness.queue.playback_end_time <= time.monotonic()
    harness.queue.resume_playback()
    await wait_until(lambda: len(harness.operations) == 3)
    assert harness.operations == [LONG_SAMPLE_COUNT, "clear", LONG_SAMPLE_COUNT]
    assert harness.requests == ["First one."]


@run_in_event_loop
async def test_pause_during_synthesis_keeps_future_and_sends_no_clear():
    harness = PlaybackHarness({})
    harness.enqueue_text("First one.")
    await wait_until(lambda: harness.requests)
    harness.queue.pause_playback()
    await asyncio.sleep(0.01)
    harness.futures["First one."].set_result(np.zeros(10, np.float32))
    await harness.queue.drain_queue()
    assert harness.operations == [10]


@run_in_event_loop
async def test_cancel_discards_queue_and_prefetched_sentence_and_stays_paused():
    harness = PlaybackHarness({"First one.": LONG_SAMPLE_COUNT, "New reply.": 10})
    harness.enqueue_text("First one. Second one. Third one.")
    await wait_until(lambda: harness.operations)
    assert harness.requests == ["First one.", "Second one."]
    harness.queue.cancel_playback()
    assert harness.futures["Second one."].cancelled()
    harness.enqueue_text("New reply.")
    assert not harness.queue.is_active
    await harness.queue.drain_queue()
    assert harness.operations == [LONG_SAMPLE_COUNT, "clear", 10]


@run_in_event_loop
async def test_drain_waits_for_transport_acknowledgment():
    harness = PlaybackHarness({"First one.": 10})
    harness.acknowledgment.clear()
    harness.enqueue_text("First one.")
    drain_task = asyncio.create_task(harness.queue.drain_queue())
    await wait_until(lambda: harness.operations)
    await asyncio.sleep(0.05)
    assert harness.queue.is_active and not drain_task.done()
    harness.acknowledgment.set()
    await drain_task


@run_in_event_loop
async def test_synthesis_error_is_reported_and_discards_only_queued_sentences(caplog):
    harness = PlaybackHarness({"Second one.": 20, "New reply.": 10})
    harness.enqueue_text("First one. Second one.")
    await wait_until(lambda: harness.requests)
    harness.futures["First one."].set_exception(SynthesisError("Unknown voice."))
    await harness.queue.drain_queue()
    harness.enqueue_text("New reply.")
    await harness.queue.drain_queue()
    assert harness.operations == ["error", 10]
    assert "Unknown voice." in caplog.text


@run_in_event_loop
async def test_sentences_beyond_queue_capacity_are_discarded():
    harness = PlaybackHarness({"First one.": 1, "Second one.": 2})
    harness.enqueue_text("First one. " * (MAX_QUEUED_SENTENCES - 1))
    harness.enqueue_text("Second one. " * 3)
    await harness.queue.drain_queue()
    assert harness.operations == [1] * (MAX_QUEUED_SENTENCES - 1) + [2]


@run_in_event_loop
async def test_holding_phrase_fills_a_slow_synthesis_but_is_no_part_of_the_reply():
    harness = PlaybackHarness({"One moment.": 20, "Still here.": 25, "Fast one.": 10})
    harness.queue.set_holding_phrases([["One moment."], ["Still here."], ["Never ready."]], 0.01)
    harness.enqueue_text("Fast one.")
    harness.enqueue_text("Slow one?")
    await wait_until(lambda: harness.operations == [10, 20, 25])
    position = harness.queue.get_position()
    assert (position.played_text, position.is_question_played) == ("", False)
    harness.futures["Slow one?"].set_result(np.zeros(30, np.float32))
    await harness.queue.drain_queue()
    assert harness.operations == [10, 20, 25, 30]
