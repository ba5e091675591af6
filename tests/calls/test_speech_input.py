"""Endpointing and echo detection on synthesized speech, sentence splitting and call events. No server is needed."""

import numpy as np
import pytest

from rasa_audio_intent.audio.augmentation import add_reverb, simulate_telephone_channel
from rasa_audio_intent.calls.echo import EchoDetector
from rasa_audio_intent.calls.endpointing import Endpointer, EndpointerConfig
from rasa_audio_intent.calls.events import CallEvent


def create_silence(duration_seconds):
    return np.zeros(round(duration_seconds * 16000), np.float32)


def compute_energy(samples):
    return np.square(samples).sum()


def detect_segments(frames):
    endpointer = Endpointer(EndpointerConfig(end_silence_seconds=0.5))
    return [segment for frame in frames for segment in endpointer.process_audio(frame)]


def detect_utterances(frames):
    return [segment.clip.samples for segment in detect_segments(frames) if segment.is_final]


@pytest.mark.parametrize("seed", range(5))
def test_utterances_are_complete_for_any_frame_boundaries_and_gain(synthesize_clip, seed):
    rng = np.random.default_rng(seed)
    expected = [
        synthesize_clip(text).samples * rng.uniform(0.05, 1)
        for text in ("Yes.", "How late do you stay open?", "Maria.")
    ]
    stream = np.concatenate([part for samples in expected for part in (samples, create_silence(rng.uniform(0.8, 2)))])
    actual = detect_utterances(np.split(stream, np.sort(rng.integers(0, len(stream), 200))))
    assert list(map(compute_energy, actual)) == pytest.approx(list(map(compute_energy, expected)), 1e-3)


def test_final_segment_reuses_clip_of_partial_segment(synthesize_clip):
    *_, partial, final = detect_segments([synthesize_clip("Yes.").samples, create_silence(1)])
    assert (partial.is_final, final.is_final) == (False, True)
    assert partial.clip is final.clip


def test_continuous_speech_is_split_at_max_duration_without_loss(synthesize_clip):
    sentence = synthesize_clip("Who won the football match last night?").samples
    stream = np.resize(sentence[: np.flatnonzero(np.abs(sentence) > 0.05)[-1]], 40 * 16000)
    first, second = detect_utterances([stream, create_silence(1)])
    assert 29 * 16000 < len(first) <= 30 * 16000
    assert compute_energy(first) + compute_energy(second) == pytest.approx(compute_energy(stream), 1e-2)


def test_white_noise_mains_hum_and_impulses_yield_no_utterance():
    impulses = create_silence(5)
    impulses[::16000] = 1
    mains_hum = 0.2 * np.sin(2 * np.pi * 50 * np.arange(80000) / 16000)
    for noise in (np.random.default_rng(0).normal(0, 0.05, 80000), mains_hum, impulses):
        assert detect_utterances([noise, create_silence(1)]) == []


@pytest.mark.parametrize("seed", range(5))
def test_echo_is_detected_after_reverb_and_telephone_channel_and_caller_speech_is_not(synthesize_clip, seed):
    rng = np.random.default_rng(seed)
    reply = synthesize_clip("Who won the football match last night?").samples
    echo = simulate_telephone_channel(0.1 * add_reverb(reply, rng))[:16000]
    caller_speech = simulate_telephone_channel(synthesize_clip("Could I get a hot chocolate, please?").samples)[:16000]
    now = 1 + rng.uniform(0.05, 1)

    def is_echo(input_samples, end_time):
        detector = EchoDetector()
        detector.record_playback(reply, 0.0)
        return detector.is_echo(input_samples, end_time)

    assert is_echo(echo, now)
    assert not is_echo(echo, now + 10)
    assert not is_echo(caller_speech, now)


def test_dtmf_digit_maps_to_most_specific_intent_in_domain():
    assert CallEvent.from_dtmf_digit("#").to_parse(["key_pressed", "key_hash"])["intent"]["name"] == "key_hash"
    assert CallEvent.from_dtmf_digit("7").to_parse(["key_pressed", "key_hash"])["intent"]["name"] == "key_pressed"
    assert CallEvent.from_dtmf_digit("7").to_parse(["greet"]) is None


@pytest.mark.parametrize("seed", range(5))
def test_vowel_near_the_pitch_of_the_bot_is_not_the_first_echo(seed):
    rng = np.random.default_rng(seed)

    def generate_vowel(duration_seconds, pitch_hz):
        times = np.arange(round(16000 * duration_seconds)) / 16000
        harmonics = np.sin(2 * np.pi * (np.outer(times, pitch_hz * np.arange(1, 17)) + rng.random(16)))
        return (0.02 * harmonics.sum(1) + rng.normal(0, 0.01, len(times))).astype(np.float32)

    reply = generate_vowel(2, 200)
    detector = EchoDetector()
    detector.record_playback(reply, 0.0)
    vowel = generate_vowel(0.5, 202)
    assert not detector.is_echo(vowel, 1.5)
    assert detector.is_echo(0.3 * reply[8000:16000], 1.5)
    # On a line that is known to echo, the harmonics alone decide.
    assert detector.is_echo(vowel, 1.5)
