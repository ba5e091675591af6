"""The periodic reset of the VAD."""

import numpy as np

from rasa_audio_intent.audio.vad import WINDOW_SAMPLES, VoiceActivityDetector
from rasa_audio_intent.calls.stream_vad import StreamVad

BATCH_SAMPLES = 4 * WINDOW_SAMPLES


def compute_probabilities(vad, samples):
    batches = samples[: len(samples) // BATCH_SAMPLES * BATCH_SAMPLES].astype(np.float32).reshape(-1, BATCH_SAMPLES)
    return np.concatenate([vad.process_audio(batch) for batch in batches])


def test_probabilities_do_not_depend_on_audio_before_idle_period(synthesize_clip):
    rng = np.random.default_rng(0)
    idle_noise, word = rng.normal(0, 0.001, 24 * BATCH_SAMPLES), 0.1 * synthesize_clip("Yes.").samples
    # 160 batches are a whole number of reset intervals.
    histories = [rng.normal(0, level, 160 * BATCH_SAMPLES) for level in (0.0003, 0.002)]

    def compute_difference(vad_class):
        first, second = (
            compute_probabilities(vad_class(), np.concatenate([history, idle_noise, word]))[4 * 184 :]
            for history in histories
        )
        return np.abs(first - second).max()

    assert compute_difference(StreamVad) < 1e-5 < compute_difference(VoiceActivityDetector)


def test_state_is_kept_during_speech(synthesize_clip):
    sentence = synthesize_clip("Who won the football match last night?").samples
    first, *_, last = np.flatnonzero(np.abs(sentence) > 0.05)
    stream = np.resize(sentence[first:last], 5 * 16000)
    expected = compute_probabilities(VoiceActivityDetector(), stream)
    np.testing.assert_array_equal(compute_probabilities(StreamVad(), stream), expected)
