"""Hands-free turns of a session on a virtual clock. Noise bursts stand for phrases, and their energy for the VAD."""

import asyncio
from concurrent.futures import Future

import numpy as np
import pytest

from rasa_audio_intent.audio.vad import WINDOW_SAMPLES
from rasa_audio_intent.calls import endpointing
from rasa_audio_intent.calls.admission import LOAD_ESTIMATOR
from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.events import AudioFrame
from rasa_audio_intent.calls.speech_input import PAUSE_SECONDS
from rasa_audio_intent.runtime.inference_pool import INFERENCE_POOL, Priority
from tests.calls.parses import CONFIRMATION, FALLBACK, build_question, build_result
from tests.calls.scripted_call import BotStep, ScriptedCall, run_in_virtual_time

FRAME_SAMPLES = 320
PHRASE_SAMPLES = 6400
SENTENCE_SECONDS = 6
NUMBER_QUESTION = BotStep(context=build_question("number"))
NUMBER_GROUPS = (
    build_result("202", answer="incomplete"),
    build_result("202555", answer="incomplete"),
    build_result("202-555-0147", answer="complete"),
)


class EnergyVad:
    def process_audio(self, samples):
        return samples.reshape(-1, WINDOW_SAMPLES).any(axis=1).astype(float)


@pytest.fixture(autouse=True)
def use_energy_vad(monkeypatch):
    monkeypatch.setattr(endpointing, "StreamVad", EnergyVad)


def build_silence(duration_seconds):
    return np.zeros(round(duration_seconds * 16000), np.float32)


def build_phrases(*pauses_seconds):
    """Return one phrase before each pause."""
    phrase = np.random.default_rng(0).normal(0, 0.1, PHRASE_SAMPLES).astype(np.float32)
    return np.concatenate([part for seconds in pauses_seconds for part in (phrase, build_silence(seconds))])


class HandsFreeCall(ScriptedCall):
    """A clip of n phrases has the nth parse of `results`, which takes `parse_seconds`."""

    def __init__(self, *steps, results=(), parse_seconds=0.0, **settings):
        self.results, self._parse_seconds = results, parse_seconds
        self.played_seconds, self.metadata = [], []
        super().__init__(*steps, **settings)

    async def stream_audio(self, samples, frame_samples=FRAME_SAMPLES, speed=1):
        for offset in range(0, len(samples), frame_samples):
            await asyncio.sleep(frame_samples / 16000 / speed)
            self._input_events.put_nowait(AudioFrame(samples[offset : offset + frame_samples], 16000))

    async def speak_phrase(self, result, silence_seconds=1.5):
        self.results = [result]
        await self.stream_audio(build_phrases(silence_seconds))

    def submit_audio(self, clip, context):
        phrase_count = max(1, round(np.count_nonzero(clip.samples) / PHRASE_SAMPLES))
        return asyncio.ensure_future(asyncio.sleep(self._parse_seconds, self.results[phrase_count - 1]))

    async def handle_message(self, parse, metadata, *callbacks):
        self.metadata.append(metadata)
        self.message_time = get_time()
        return await super().handle_message(parse, metadata, *callbacks)

    def submit_synthesis(self, sentence):
        samples = super().submit_synthesis(sentence).result()
        future = Future()
        future.set_result(np.resize(samples, SENTENCE_SECONDS * 16000))
        return future

    def play_audio(self, samples):
        self.played_seconds.append(len(samples) / 16000)
        super().play_audio(samples)

    def list_ignore_reasons(self):
        return [event["reason"] for event in self.events if event["type"] == "ignored"]


@run_in_virtual_time
async def test_dictated_number_is_one_turn_soon_after_last_digit():
    call = HandsFreeCall(NUMBER_QUESTION, results=NUMBER_GROUPS)
    await call.stream_audio(build_phrases(2, 0.8, 0))
    speech_end_time = get_time()
    await call.stream_audio(build_silence(3))
    assert call.texts == ["202-555-0147"]
    assert call.message_time - speech_end_time < 0.4


@pytest.mark.parametrize(("load", "is_parsed_early"), [(0.0, True), (0.9, False)])
@run_in_virtual_time
async def test_parse_overlaps_the_pause_that_confirms_it_unless_the_server_is_busy(monkeypatch, load, is_parsed_early):
    monkeypatch.setattr(LOAD_ESTIMATOR, "get_current_load", lambda: load)
    call = HandsFreeCall(NUMBER_QUESTION, results=NUMBER_GROUPS[2:], parse_seconds=0.3)
    await call.stream_audio(build_phrases(0))
    speech_end_time = get_time()
    await call.stream_audio(build_silence(1))
    assert call.texts == ["202-555-0147"]
    assert (call.message_time - speech_end_time < 0.3 + PAUSE_SECONDS / 2) == is_parsed_early


@pytest.mark.parametrize(
    ("load", "pause_seconds", "is_promoted"), [(0.0, 0.3, True), (0.9, 0.3, False), (0.9, 0.6, True)]
)
@run_in_virtual_time
async def test_busy_server_parses_a_short_pause_only_in_idle_time(monkeypatch, load, pause_seconds, is_promoted):
    priorities = []
    monkeypatch.setattr(LOAD_ESTIMATOR, "get_current_load", lambda: load)
    monkeypatch.setattr(INFERENCE_POOL, "promote_job", lambda _, priority: priorities.append(priority))
    call = HandsFreeCall(NUMBER_QUESTION, results=NUMBER_GROUPS[1:], parse_seconds=1.0)
    await call.stream_audio(build_phrases(pause_seconds, 0))
    assert min(priorities, default=Priority.EARLY) is (Priority.TURN if is_promoted else Priority.EARLY)
    await call.stream_audio(build_silence(2))
    assert call.texts == ["202-555-0147"]


@pytest.mark.parametrize(
    ("load", "speech_seconds", "expected_seconds"), [(0.0, 5, []), (0.0, 12, [6, 8.5, 11]), (0.9, 12, [])]
)
@pytest.mark.parametrize("end_silence_ms", [None, 500])
@run_in_virtual_time
async def test_idle_server_parses_prefixes_of_long_speech_and_they_give_no_turn(
    monkeypatch, end_silence_ms, load, speech_seconds, expected_seconds
):
    clips = []

    def submit_audio(clip, context):
        clips.append(clip)
        return asyncio.ensure_future(asyncio.sleep(0.3, build_result("stop")))

    monkeypatch.setattr(LOAD_ESTIMATOR, "get_current_load", lambda: load)
    call = HandsFreeCall(end_silence_ms=end_silence_ms)
    call.submit_audio = submit_audio
    phrases = build_phrases(*[0.1] * 2 * speech_seconds)
    await call.stream_audio(np.concatenate([build_silence(0.2), phrases, build_silence(2)]))
    assert call.texts == ["stop"]
    prefix_seconds = [clip.seconds for clip in clips if clip.samples[-256:].any()]
    assert prefix_seconds == pytest.approx(expected_seconds, abs=0.3)
    assert all(clip.utterance_cache is clips[0].utterance_cache for clip in clips)


class TailSensitiveCall(HandsFreeCall):
    """Only a clip with a fifth of a second after its speech has the second of `results`."""

    def submit_audio(self, clip, context):
        has_full_tail = not clip.samples[-3200:].any()
        return asyncio.ensure_future(asyncio.sleep(self._parse_seconds, self.results[has_full_tail]))


@pytest.mark.parametrize("speed", [1, 1000])
@pytest.mark.parametrize(
    ("early_result", "expected_text"),
    [
        (build_result("ay", FALLBACK), "eight"),
        (build_result("", FALLBACK, rejection="no_speech"), "eight"),
        (build_result("a", confidence=0.7), "eight"),
        (build_result("stop"), "stop"),
    ],
)
@run_in_virtual_time
async def test_only_doubtful_short_clip_is_parsed_again_with_its_tail_within_the_timeout(
    early_result, expected_text, speed
):
    call = TailSensitiveCall(results=[early_result, build_result("eight")], parse_seconds=0.1)
    await call.stream_audio(build_phrases(0))
    speech_end_time = get_time()
    await call.stream_audio(build_silence(3), speed=speed)
    await asyncio.sleep(1)
    assert call.texts == [expected_text]
    assert call.message_time - speech_end_time < 0.55


@run_in_virtual_time
async def test_explicit_end_silence_ignores_partial_parse():
    call = HandsFreeCall(NUMBER_QUESTION, results=NUMBER_GROUPS, end_silence_ms=700)
    await call.stream_audio(build_phrases(0.6, 0.8, 0.8))
    assert call.texts == ["202555", "202"]


@pytest.mark.parametrize("seed", range(4))
@run_in_virtual_time
async def test_turns_do_not_depend_on_stream_speed_frame_size_or_parse_duration(seed):
    rng = np.random.default_rng(seed)
    stream = build_phrases(*rng.choice([0.1, 0.8, 1.9], 2), 1.0, 2.8, 3)
    call = HandsFreeCall(
        NUMBER_QUESTION, *[NUMBER_QUESTION] * 3, results=NUMBER_GROUPS, parse_seconds=rng.uniform(0, 3)
    )
    await asyncio.sleep(0.01)
    await call.stream_audio(stream, int(rng.integers(100, 30000)), speed=rng.choice([2, 1000]))
    await asyncio.sleep(30)
    assert call.texts == ["202-555-0147", "202", "202"]


@run_in_virtual_time
async def test_slow_parses_of_earlier_pauses_do_not_delay_the_reply():
    call = HandsFreeCall(NUMBER_QUESTION, results=[NUMBER_GROUPS[0]] * 7 + [NUMBER_GROUPS[2]], parse_seconds=1.2)
    await call.stream_audio(build_phrases(*[0.5] * 7, 0))
    speech_end_time = get_time()
    await call.stream_audio(build_silence(8))
    assert call.texts == ["202-555-0147"]
    assert call.message_time - speech_end_time < 1.5


@pytest.mark.parametrize("speed", [1, 1000])
@pytest.mark.parametrize(("parse_seconds", "expected_texts"), [(0.1, ["yes", "yes"]), (0.7, ["yes no wait"])])
@run_in_virtual_time
async def test_speech_that_resumes_before_the_parse_is_ready_continues_the_turn(parse_seconds, expected_texts, speed):
    results = [build_result(text, answer="complete") for text in ("yes", "yes no wait")]
    call = HandsFreeCall(NUMBER_QUESTION, NUMBER_QUESTION, results=results, parse_seconds=parse_seconds)
    await asyncio.sleep(0.01)
    await call.stream_audio(build_phrases(0.5, 3), speed=speed)
    await asyncio.sleep(5)
    assert call.texts == expected_texts


@pytest.mark.parametrize("stall_index", [3200, PHRASE_SAMPLES + 3200])
@run_in_virtual_time
async def test_stall_in_speech_or_in_pause_does_not_split_turn(stall_index):
    call = HandsFreeCall(results=[build_result("book a flight"), build_result("book a flight to Oslo")])
    before, after = np.split(build_phrases(0.35, 1), [stall_index])
    await call.stream_audio(before)
    await asyncio.sleep(1.2)
    await call.stream_audio(after, speed=100)
    await asyncio.sleep(3)
    assert call.texts == ["book a flight to Oslo"]


@run_in_virtual_time
async def test_client_without_silence_frames_ends_turns_and_later_ones_sooner():
    call = HandsFreeCall(NUMBER_QUESTION, NUMBER_QUESTION, results=NUMBER_GROUPS)
    for max_delay_seconds in (1.8, 0.6):
        for gap_seconds in (1.9, 1.9, max_delay_seconds):
            await call.stream_audio(build_phrases(0))
            await asyncio.sleep(gap_seconds)
        assert call.texts == ["202-555-0147"]
        call.messages.clear()


@run_in_virtual_time
async def test_key_does_not_overtake_utterance_that_waits_for_timeout():
    call = HandsFreeCall()
    await call.speak_phrase(build_result("I would like"), silence_seconds=0.5)
    await call.press_keys("0")
    assert call.texts == ["I would like", "0"]


@pytest.mark.parametrize(("text", "expected_reason"), [("okay", "backchannel"), ("yes", "early_affirmation")])
@run_in_virtual_time
async def test_early_agreement_resumes_question_and_counts_after_it(text, expected_reason):
    call = HandsFreeCall(BotStep(("Shall I send the money?",), context=CONFIRMATION))
    await call.stream_audio(build_silence(2))
    await call.speak_phrase(build_result(text, "agree"), silence_seconds=6)
    assert (call.texts, call.list_ignore_reasons()) == ([], [expected_reason])
    assert call.played == ["Shall I send the money?", "clear", "Shall I send the money?"]
    assert call.playback_log[2][0] - call.playback_log[1][0] < 0.8
    assert SENTENCE_SECONDS - 2.3 < call.played_seconds[1] < SENTENCE_SECONDS - 1
    await call.speak_phrase(build_result(text, "agree"))
    assert (call.texts, call.metadata[-1]) == ([text], {})


@run_in_virtual_time
async def test_yes_counts_during_text_that_follows_question():
    call = HandsFreeCall(BotStep(("Shall I send it?", "Say yes or no."), context=CONFIRMATION))
    await call.stream_audio(build_silence(SENTENCE_SECONDS + 1))
    await call.speak_phrase(build_result("yes", "agree"))
    assert call.texts == ["yes"]


@run_in_virtual_time
async def test_okay_before_slow_question_does_not_answer_it():
    call = HandsFreeCall(BotStep(), BotStep(("Shall I send it?",), context=CONFIRMATION, delay_seconds=1))
    await call.speak_phrase(build_result("send it please"), silence_seconds=0.5)
    await call.speak_phrase(build_result("okay", "agree"), silence_seconds=3)
    assert (call.texts, call.list_ignore_reasons()) == (["send it please"], ["backchannel"])


@run_in_virtual_time
async def test_no_interrupts_and_metadata_has_played_part():
    call = HandsFreeCall(BotStep(("Shall I send you the money?",), context=CONFIRMATION))
    await call.stream_audio(build_silence(3))
    await call.speak_phrase(build_result("no", "refuse"))
    assert call.played == ["Shall I send you the money?", "clear"]
    assert call.metadata[-1]["interrupted_reply"] == {
        "text": "Shall I send you the money?",
        "played_text": "Shall I send",
        "played_seconds": pytest.approx(3.25, abs=0.15),
    }


@run_in_virtual_time
async def test_response_without_interruptions_is_played_whole_and_next_one_is_not():
    call = HandsFreeCall(BotStep(("Terms.",), {"allow_interruptions": False}), BotStep(("Menu.",)))
    await call.stream_audio(build_silence(1))
    await call.speak_phrase(build_result("no", "refuse"))
    await call.press_keys("0")
    await call.stream_audio(build_silence(4))
    assert (call.texts, call.played) == (["0"], ["Terms.", "Menu."])
    await call.speak_phrase(build_result("no", "refuse"))
    assert (call.texts, call.played) == (["0", "no"], ["Terms.", "Menu.", "clear"])


@run_in_virtual_time
async def test_silence_timeout_of_response_applies_to_next_answer_only():
    call = HandsFreeCall(BotStep(("Find your card.",), {"silence_timeout_seconds": 30}))
    await asyncio.sleep(SENTENCE_SECONDS + 29)
    await call.speak_phrase(build_result("stop"))
    assert "caller_silent" not in call.intents
    await asyncio.sleep(10)
    assert call.intents[-1] == "caller_silent"
