"""The endpointer's state machine, with scripted speech probabilities instead of the VAD model."""

from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from rasa_audio_intent.audio.vad import WINDOW_SAMPLES, WINDOW_SECONDS
from rasa_audio_intent.calls import endpointing
from rasa_audio_intent.calls.endpointing import Endpointer, EndpointerConfig

PRE_ROLL_WINDOWS = 12
PAUSE_WINDOWS = 8  # 0.25 s, rounded up
END_SILENCE_WINDOWS = 16  # 0.5 s, rounded up


class ScriptedStream:
    """Feeds windows to an endpointer, and acts as its VAD."""

    def __init__(self, monkeypatch, end_silence_seconds=0.5):
        self.probabilities = deque()
        monkeypatch.setattr(endpointing, "StreamVad", lambda: self)
        self.endpointer = Endpointer(EndpointerConfig(end_silence_seconds))
        assert self.feed_silence(20) == []

    def process_audio(self, samples):
        return np.array([self.probabilities.popleft() for _ in range(len(samples) // WINDOW_SAMPLES)])

    def feed_windows(self, window_count, probability=0.9, amplitude=0.1):
        self.probabilities.extend([probability] * window_count)
        return self.endpointer.process_audio(np.resize([amplitude, -amplitude], window_count * WINDOW_SAMPLES))

    def feed_silence(self, window_count, probability=0.0):
        return self.feed_windows(window_count, probability, amplitude=0.0)


@pytest.fixture
def stream(monkeypatch):
    return ScriptedStream(monkeypatch)


def count_signal_windows(segment):
    return np.count_nonzero(segment.clip.samples) / WINDOW_SAMPLES


def test_pause_yields_partial_segment_and_end_silence_finalizes_it(stream):
    assert stream.feed_windows(10) + stream.feed_silence(PAUSE_WINDOWS - 1) == []
    [partial] = stream.feed_silence(1)
    assert stream.feed_silence(END_SILENCE_WINDOWS - PAUSE_WINDOWS - 1) == []
    assert stream.endpointer.is_in_speech
    [final] = stream.feed_silence(1)
    assert (partial.is_final, final.is_final, stream.endpointer.is_in_speech) == (False, True, False)
    assert final.clip is partial.clip
    assert len(final.clip.samples) == (PRE_ROLL_WINDOWS + 10 + PAUSE_WINDOWS) * WINDOW_SAMPLES


@pytest.mark.parametrize("end_silence_seconds", [0.2, 0.5, 2.0])
def test_endpoint_is_exact_to_one_sample(monkeypatch, end_silence_seconds):
    stream = ScriptedStream(monkeypatch, end_silence_seconds)
    window_count, remainder = divmod(round(end_silence_seconds * 16000) - 1, WINDOW_SAMPLES)
    segments = stream.feed_windows(10) + stream.feed_silence(window_count)
    segments += stream.endpointer.process_audio(np.zeros(remainder))
    assert [segment.is_final for segment in segments] == [False]
    stream.probabilities.append(0.0)
    assert [segment.is_final for segment in stream.endpointer.process_audio(np.zeros(1))] == [True]


def test_speech_after_pause_replaces_partial_clip(stream):
    [partial] = stream.feed_windows(10) + stream.feed_silence(PAUSE_WINDOWS + 2)
    *_, final = stream.feed_windows(5) + stream.feed_silence(END_SILENCE_WINDOWS)
    assert (count_signal_windows(partial), count_signal_windows(final)) == (10, 15)


def test_probability_between_thresholds_continues_speech_but_does_not_start_it(stream):
    stream.feed_windows(4, probability=0.2)
    assert not stream.endpointer.is_in_speech
    assert stream.feed_windows(2) + stream.feed_windows(30, probability=0.2) == []
    assert stream.endpointer.is_in_speech
    assert stream.endpointer.high_speech_seconds == pytest.approx(2 * WINDOW_SECONDS)


def test_vad_hangover_counts_as_trailing_silence(stream):
    segments = stream.feed_windows(10) + stream.feed_silence(4, probability=0.9)
    segments += stream.feed_silence(END_SILENCE_WINDOWS - 4)
    assert [segment.is_final for segment in segments] == [False, True]


@pytest.mark.parametrize(
    ("window_count", "probability", "expected_count"),
    [(4, 0.05, 1), (47, 0.05, 1), (3, 0.05, 0), (48, 0.05, 0), (10, 0.01, 0)],
)
def test_unvoiced_energy_burst_is_segment_only_if_it_resembles_short_word(
    stream, window_count, probability, expected_count
):
    segments = stream.feed_windows(window_count, probability) + stream.feed_silence(END_SILENCE_WINDOWS)
    assert sum(segment.is_final for segment in segments) == expected_count


def test_speech_at_noise_level_yields_no_series_of_partial_segments(stream):
    stream.endpointer = Endpointer(EndpointerConfig(end_silence_seconds=2, max_pause_seconds=0.15))
    segments = stream.feed_silence(20) + stream.feed_windows(10) + stream.feed_silence(40, probability=0.9)
    assert len(segments) == 1
    assert stream.endpointer.partial_clip is None
    assert len(stream.feed_silence(1)) == 1


def test_early_clip_becomes_the_partial_clip_unless_speech_resumes(stream):
    stream.endpointer = endpointer = Endpointer(EndpointerConfig(end_silence_seconds=0.5, early_clip_seconds=0.03))
    assert stream.feed_silence(20) + stream.feed_windows(10) + stream.feed_silence(1) == []
    assert endpointer.early_clip is not None
    stream.feed_windows(5)
    assert endpointer.early_clip is None
    stream.feed_silence(1)
    early_clip = endpointer.early_clip
    partial, final = stream.feed_silence(END_SILENCE_WINDOWS - 1)
    assert early_clip is partial.clip is final.clip
    assert count_signal_windows(final) == 15


@pytest.mark.parametrize("sample_rate_hz", [8000, 16000, 44100])
@pytest.mark.parametrize("seed", range(3))
def test_batching_runs_the_vad_less_often_and_delays_no_segment(monkeypatch, seed, sample_rate_hz):
    rng, batch_sizes = np.random.default_rng(seed), []

    def detect_energy(samples):
        batch_sizes.append(len(samples))
        return (samples.reshape(-1, WINDOW_SAMPLES).std(axis=1) > 0.01).astype(float)

    monkeypatch.setattr(endpointing, "StreamVad", lambda: SimpleNamespace(process_audio=detect_energy))
    sample_counts = (rng.uniform((0.3, 0.02), (3, 0.7), (10, 2)) * sample_rate_hz).astype(int)
    samples = np.concatenate([np.pad(rng.normal(0, 0.1, speech), (silence, 0)) for speech, silence in sample_counts])
    frames = np.array_split(samples, len(samples) * 50 // sample_rate_hz)

    def list_segments(is_batched):
        batch_sizes.clear()
        endpointer = Endpointer(EndpointerConfig(0.5, 0.15, 0.03))
        segments = [
            (index, segment.is_final, segment.clip.seconds)
            for index, frame in enumerate(frames)
            for segment in endpointer.process_audio(frame, sample_rate_hz, is_batched)
        ]
        return segments, len(batch_sizes)

    (expected, unbatched_count), (actual, batched_count) = list_segments(False), list_segments(True)
    assert actual == expected != []
    assert batched_count < unbatched_count / 2


def test_timeout_ends_no_utterance_that_has_resumed_within_an_incomplete_batch(monkeypatch):
    energy_vad = SimpleNamespace(process_audio=lambda samples: samples.reshape(-1, WINDOW_SAMPLES).any(axis=1) * 1.0)
    monkeypatch.setattr(endpointing, "StreamVad", lambda: energy_vad)
    endpointer, speech = Endpointer(EndpointerConfig(2, 0.15)), np.random.default_rng(0).normal(0, 0.1, 5120)
    [partial] = endpointer.process_audio(np.pad(speech, (5120, 5 * WINDOW_SAMPLES)), is_batched=True)
    assert endpointer.process_audio(speech[: 2 * WINDOW_SAMPLES], is_batched=True) == []
    assert endpointer.partial_clip is partial.clip
    assert endpointer.set_timeout(0.2) == []
    assert endpointer.partial_clip is None


def test_only_the_clips_of_one_utterance_share_a_cache(stream):
    first, second, _ = [
        segment
        for window_count in (PAUSE_WINDOWS, END_SILENCE_WINDOWS)
        for segment in stream.feed_windows(10) + stream.feed_silence(window_count)
    ]
    *_, next_utterance = stream.feed_windows(10) + stream.feed_silence(END_SILENCE_WINDOWS)
    assert first.clip.utterance_cache is second.clip.utterance_cache is not next_utterance.clip.utterance_cache


def test_timeout_applies_to_current_pause_only(stream):
    stream.feed_windows(10)
    stream.feed_silence(PAUSE_WINDOWS)
    assert stream.endpointer.set_timeout(0.3) == []
    segments = stream.feed_windows(5) + stream.feed_silence(END_SILENCE_WINDOWS - 1)
    assert [segment.is_final for segment in segments] == [False]
    [final] = stream.endpointer.set_timeout(0.3)
    assert final.clip is segments[0].clip


@pytest.mark.parametrize(("probability", "expected_count"), [(0.05, 18), (0.01, 10)])
def test_unvoiced_short_word_after_pause_joins_utterance(monkeypatch, probability, expected_count):
    stream = ScriptedStream(monkeypatch, end_silence_seconds=2)
    segments = stream.feed_windows(10) + stream.feed_silence(30) + stream.feed_windows(8, probability)
    *_, final = segments + stream.feed_silence(64)
    assert (final.is_final, count_signal_windows(final)) == (True, expected_count)


def test_flush_finalizes_open_segment_and_next_pre_roll_excludes_it(stream):
    stream.feed_windows(10)
    [first] = stream.endpointer.flush_stream()
    assert stream.endpointer.flush_stream() == []
    stream.feed_windows(5)
    [second] = stream.endpointer.flush_stream()
    assert (first.is_final, count_signal_windows(first), count_signal_windows(second)) == (True, 10, 5)


def test_discarded_segment_is_not_finalized(stream):
    stream.feed_windows(20)
    stream.endpointer.discard_segment()
    assert stream.endpointer.high_speech_seconds == 0
    assert stream.feed_silence(END_SILENCE_WINDOWS) + stream.endpointer.flush_stream() == []
