import numpy as np
import pytest

from rasa_audio_intent.audio.noise import compute_power
from rasa_audio_intent.e2e.caller_audio import ChannelConfig, SimulatedChannel, select_voices, synthesize_utterances
from rasa_audio_intent.errors import OptionError
from rasa_audio_intent.options import Options

TONE = 0.2 * np.sin(2 * np.pi * 440 * np.arange(16_000) / 16_000, dtype=np.float32)


def join_frames(frames):
    return np.concatenate([frame.samples for frame in frames])


def test_noise_has_the_requested_level_and_depends_only_on_the_seed():
    first, second, third = (
        join_frames(SimulatedChannel(ChannelConfig(snr_db=12), [TONE], np.random.default_rng(seed)).encode_silence(20))
        for seed in (0, 0, 1)
    )
    assert 10 * np.log10(compute_power(TONE) / compute_power(first)) == pytest.approx(12, abs=0.1)
    assert np.array_equal(first, second)
    assert not np.array_equal(first, third)


def test_telephone_channel_sends_mu_law_frames_at_8_khz():
    frames = SimulatedChannel(ChannelConfig(is_telephone=True), [TONE], np.random.default_rng(0)).encode_speech(TONE)
    assert [(frame.sample_rate_hz, len(frame.samples)) for frame in frames] == 50 * [(8000, 160)]
    assert len(np.unique(join_frames(frames))) <= 256
    assert compute_power(join_frames(frames)) == pytest.approx(compute_power(TONE), rel=0.05)


def test_speech_is_identical_with_separate_caches(tmp_path):
    first, second = (
        synthesize_utterances(["Yes."], "en_US-john-medium", Options(cache_dir=str(tmp_path / name)))["Yes."]
        for name in ("first", "second")
    )
    assert len(first) > 1000
    assert np.array_equal(first, second)


def test_default_voice_is_never_one_of_the_bank():
    [voice] = select_voices(Options(), [])
    with pytest.raises(OptionError, match="--voice"):
        select_voices(Options(voices=(voice,)), [])
