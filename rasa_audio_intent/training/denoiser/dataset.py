"""Generates unlimited pairs of noisy input and denoising target from a small amount of speech and noise."""

from collections.abc import Sequence

import numpy as np

from rasa_audio_intent.audio.augmentation import add_reverb, simulate_telephone_channel
from rasa_audio_intent.audio.denoiser import HOP_SAMPLES, STRIDE_SAMPLES
from rasa_audio_intent.audio.noise import compute_power
from rasa_audio_intent.training.denoiser.noise_generator import NoiseGenerator, apply_random_filter, change_speed

# From a tightly trimmed word to a sentence: 0.4 to 3.1 seconds. Few distinct lengths mean few GPU kernels to tune.
_EXAMPLE_LENGTHS = np.array([3, 5, 9, 13, 18, 24]) * STRIDE_SAMPLES
# (probability, minimum dB, maximum dB). Most examples have an SNR at which speech is degraded but recoverable.
_SNR_RANGES = ((0.28, -22, -7), (0.56, -7, 12), (0.16, 12, 45))
# A noise-free target makes the network suppress speech. So the target keeps residual noise, at this SNR or attenuated
# by `_MAX_REDUCTION_DB`, whichever leaves the higher noise level.
_TARGET_SNR_DB = 35.0
_MAX_REDUCTION_DB = 40.0
_MAX_SPEED = 1.2
# Read speech has no long, steady vowels. A network trained without them treats them as machine or animal noise.
_TIME_STRETCH_PROBABILITY = 0.3
_GRAIN_SAMPLES, _SEARCH_SAMPLES = 512, 200
_FADE_IN = np.linspace(0, 1, 160, dtype=np.float32)
_TELEPHONE_PROBABILITY, _REVERB_PROBABILITY, _NO_SPEECH_PROBABILITY = 0.45, 0.15, 0.02
# Noise generation is the most expensive step, so each noise is reused for several examples.
_EXAMPLES_PER_NOISE = 3


class MixtureDataset:
    """The index is a random seed, and the item is a batch: noisy samples, target samples and segment labels."""

    def __init__(
        self, segments: Sequence[np.ndarray], labels: np.ndarray, noise_generator: NoiseGenerator, batch_size: int
    ) -> None:
        """`segments` must be sorted by length, and extracted from speech of unit power."""
        self._segments, self._labels, self._noise_generator, self._batch_size = (
            segments,
            labels,
            noise_generator,
            batch_size,
        )

    def __getitem__(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        # A batch samples one quantile range of the segments, so that their lengths are similar.
        quantiles = (rng.integers(len(_EXAMPLE_LENGTHS)) + rng.random(self._batch_size)) / len(_EXAMPLE_LENGTHS)
        rows = (quantiles * len(self._segments)).astype(int)
        target_length = len(self._segments[rows.max()]) * rng.uniform(0.8, 1.5)
        length = _EXAMPLE_LENGTHS[np.searchsorted(_EXAMPLE_LENGTHS[:-1], target_length)]
        noisy, target = np.empty((2, len(rows), length), np.float32)
        for index, row in enumerate(rows):
            if not index % _EXAMPLES_PER_NOISE:
                _, min_snr_db, max_snr_db = _SNR_RANGES[
                    rng.choice(len(_SNR_RANGES), p=[snr_range[0] for snr_range in _SNR_RANGES])
                ]
                noise = self._noise_generator.generate_noise(length, rng, is_dominant=max_snr_db < 0)
            speech = _augment_segment(self._segments[row], length, rng)
            noisy[index], target[index] = _mix_training_pair(speech, noise, rng.uniform(min_snr_db, max_snr_db), rng)
        return noisy, target, self._labels[rows]


def _augment_segment(segment: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Simulate another speaker and room for `segment`, at about unit power, and pad it with silence to `length`."""
    if rng.random() < _TIME_STRETCH_PROBABILITY and len(segment) > 4 * _GRAIN_SAMPLES:
        segment = stretch_time(segment, rng.uniform(1.3, 3), int(length * rng.uniform(0.6, 1)))
    speed = np.clip(len(segment) / length, rng.uniform(0.78, _MAX_SPEED), _MAX_SPEED)
    speech = apply_random_filter(change_speed(segment, speed)[:length], rng)
    # A segment that contains only a pause is not amplified to unit power.
    speech *= (min(1.0, 4 * compute_power(segment)) / compute_power(speech)) ** 0.5
    speech[: len(_FADE_IN)] *= _FADE_IN
    speech[-len(_FADE_IN) :] *= _FADE_IN[::-1]
    padding_length = length - len(speech)
    leading_padding = int(padding_length * rng.beta(2, 2))
    speech = np.pad(speech, (leading_padding, padding_length - leading_padding))
    return (add_reverb(speech, rng) if rng.random() < _REVERB_PROBABILITY else speech) * (
        rng.random() > _NO_SPEECH_PROBABILITY
    )


def stretch_time(speech: np.ndarray, factor: float, max_length: int) -> np.ndarray:
    """Slow `speech` down by `factor` at the same pitch (WSOLA).

    If the result would exceed `max_length` samples, only the region around the peak amplitude is used.
    """
    hop_length, window = _GRAIN_SAMPLES // 2, np.hanning(_GRAIN_SAMPLES)
    usable_length = len(speech) - 2 * _GRAIN_SAMPLES - _SEARCH_SAMPLES
    source_length = min(usable_length, (max_length - hop_length) / factor)
    grain_offset = first_offset = int(
        np.clip(np.abs(speech).argmax() - source_length / 2, 0, usable_length - source_length)
    )
    stretched = np.zeros(int(source_length * factor) // hop_length * hop_length + hop_length, np.float32)
    for output_offset in range(0, len(stretched) - hop_length, hop_length):
        # Select the grain in the search region that correlates best with the continuation of the previous grain.
        search_offset = first_offset + int(output_offset / factor)
        search_region = speech[search_offset : search_offset + _GRAIN_SAMPLES + _SEARCH_SAMPLES]
        grain_offset = search_offset + int(
            np.correlate(
                search_region, speech[grain_offset + hop_length : grain_offset + hop_length + _GRAIN_SAMPLES]
            ).argmax()
        )
        stretched[output_offset : output_offset + _GRAIN_SAMPLES] += (
            window * speech[grain_offset : grain_offset + _GRAIN_SAMPLES]
        )
    return stretched


def _mix_training_pair(speech: np.ndarray, noise: np.ndarray, snr_db: float, rng: np.random.Generator) -> np.ndarray:
    reduction_db = np.clip(_TARGET_SNR_DB - snr_db, 0, _MAX_REDUCTION_DB)
    pair = np.stack([speech + noise * 10 ** (-float(db) / 20) for db in (snr_db, snr_db + reduction_db)])
    if rng.random() < _TELEPHONE_PROBABILITY:
        pair *= rng.uniform(0.1, 0.9) / (np.abs(pair).max() + 1e-6)
        pair = simulate_telephone_channel(pair.ravel()).reshape(pair.shape)
    pair *= 10 ** rng.uniform(-0.15, 0.25) / compute_power(pair[0]) ** 0.5
    # Reproduce the zero padding that serving adds around a clip.
    pair[:, :HOP_SAMPLES] = pair[:, -rng.integers(1, STRIDE_SAMPLES) :] = 0
    return pair
