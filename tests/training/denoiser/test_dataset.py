import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.audio.denoiser import STRIDE_SAMPLES
from rasa_audio_intent.audio.noise import compute_power, generate_random_noise, mix_noise, sample_excerpt
from rasa_audio_intent.training.denoiser.dataset import MixtureDataset, stretch_time
from rasa_audio_intent.training.denoiser.noise_generator import NoiseGenerator
from rasa_audio_intent.training.denoiser.segmentation import MAX_SEGMENT_SAMPLES, sample_segments

deterministic_settings = settings(derandomize=True, max_examples=25, deadline=None)
seeds = st.integers(0, 2**32)


def generate_syllables(length):
    """Generate a tone whose amplitude reaches zero four times per second."""
    time_seconds = np.arange(length) / 16_000
    return np.float32(2 * np.sin(2 * np.pi * 400 * time_seconds) * np.sin(4 * np.pi * time_seconds))


@deterministic_settings
@given(seeds, st.integers(100, 20_000), st.floats(-20, 40))
def test_every_noise_type_is_mixed_at_the_requested_snr(seed, length, snr_db):
    rng = np.random.default_rng(seed)
    speech = generate_syllables(length)
    noisy = mix_noise(
        speech, generate_random_noise(length, rng, [generate_syllables(5000)], [rng.standard_normal(77)]), snr_db
    )
    assert noisy.dtype == np.float32
    assert 10 * np.log10(compute_power(speech) / compute_power(noisy - speech)) == pytest.approx(snr_db, abs=0.01)


def test_a_short_noise_is_looped():
    looped = sample_excerpt(np.arange(5), 12, np.random.default_rng(0))
    assert np.array_equal(np.diff(looped) % 5, np.ones(11))


def test_segments_start_between_syllables():
    segments = sample_segments([generate_syllables(160_000)], 50, np.random.default_rng(0))
    assert len(segments) == 50
    assert len({len(segment) for segment in segments}) > 4
    assert list(map(len, segments)) == sorted(map(len, segments))
    assert all(np.abs(segment[:40]).max() < 0.4 for segment in segments)


@deterministic_settings
@given(seeds, st.lists(st.integers(1600, 100_000), min_size=1, max_size=3), st.integers(1, 5), st.booleans())
def test_any_clips_produce_valid_batches(seed, lengths, batch_size, mostly_silent):
    rng = np.random.default_rng(seed)
    clips = [np.pad(generate_syllables(length), (0, 100_000 * mostly_silent)) for length in lengths]
    segments = sample_segments(clips, 30, rng)
    assert all(0 < len(segment) <= MAX_SEGMENT_SAMPLES for segment in segments)
    dataset = MixtureDataset(segments, np.arange(len(segments)), NoiseGenerator(clips, clips), batch_size)
    noisy, target, rows = dataset[seed]
    assert noisy.shape == target.shape
    assert len(noisy) == len(rows) == batch_size
    assert noisy.shape[1] % STRIDE_SAMPLES == 0
    # The example has at least 0.8 times the length of its segment, which is then sped up.
    assert 1.25 * noisy.shape[1] >= max(len(segments[row]) for row in rows)
    assert np.abs([noisy, target]).max() < 1000
    assert np.array_equal(dataset[seed][0], noisy)


def test_target_has_less_noise_than_the_input():
    white_noise = [np.random.default_rng(0).standard_normal(32_000, np.float32)]
    noisy, target, _ = MixtureDataset(
        [generate_syllables(8000)], np.zeros(1), NoiseGenerator(white_noise, white_noise), 30
    )[0]
    pause = slice(300, 800)
    assert np.median(10 * np.log10(noisy[:, pause].var(axis=1) / target[:, pause].var(axis=1))) > 15


@pytest.mark.parametrize("seed", range(5))
def test_stretch_time_extends_duration_and_preserves_pitch_and_level(seed):
    frequency_hz, factor = np.random.default_rng(seed).uniform([90, 1.3], [300, 3])
    tone = np.sin(2 * np.pi * frequency_hz * np.arange(16_000) / 16_000, dtype=np.float32)
    stretched = stretch_time(tone, factor, 100_000)
    assert len(stretched) == pytest.approx(factor * len(tone), rel=0.1)
    assert np.abs(np.fft.rfft(stretched, 160_000)).argmax() / 10 == pytest.approx(frequency_hz, abs=2)
    assert stretched.std() == pytest.approx(tone.std(), rel=0.05)
    assert 4_000 < len(stretch_time(tone, factor, 5_000)) <= 5_000
