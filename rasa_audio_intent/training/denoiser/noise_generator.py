"""Generates unlimited training noise by layering a few recordings, speech clips and synthetic sounds."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import signal

from rasa_audio_intent.audio.augmentation import add_reverb
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.noise import compute_power, generate_babble, generate_random_noise, sample_excerpt

_NOISE_TYPES = ("generated", "impacts", "babble", "recorded")
_TYPE_PROBABILITIES, _DOMINANT_TYPE_PROBABILITIES = (0.22, 0.05, 0.28, 0.45), (0.14, 0.06, 0, 0.8)


class NoiseGenerator:
    def __init__(self, speech: Sequence[np.ndarray], noise: Sequence[np.ndarray]) -> None:
        # `generate_babble` reverses its sources, which a network would learn to distinguish from speech. Reversing them
        # here cancels that.
        self._babble_sources = [clip[::-1] for clip in speech]
        self._recordings = noise
        # A long recording is sampled more often, but the square root keeps it from dominating the short ones.
        weights = np.sqrt([len(clip) for clip in noise])
        self._recording_probabilities = weights / weights.sum()

    def generate_noise(self, length: int, rng: np.random.Generator, is_dominant: bool = False) -> np.ndarray:
        """Return the sum of one to three layers, normalized to unit power.

        With `is_dominant`, the noise will exceed the speech level. It is then one layer and never babble, because the
        target voice would be ambiguous.
        """
        noise = np.zeros(length, np.float32)
        for _ in range(1 if is_dominant else rng.choice([1, 2, 3], p=[0.55, 0.37, 0.08])):
            noise_type = rng.choice(
                _NOISE_TYPES, p=_DOMINANT_TYPE_PROBABILITIES if is_dominant else _TYPE_PROBABILITIES
            )
            layer = apply_random_filter(self._generate_layer(noise_type, length, rng), rng)
            if rng.random() < 0.3:
                gain_envelope = 10 ** rng.normal(0, 0.25, rng.integers(2, 24))
                layer *= np.interp(np.arange(length), np.linspace(0, length, len(gain_envelope)), gain_envelope)
            noise += layer * (10 ** rng.uniform(-0.7, 0) / compute_power(layer) ** 0.5)
        return noise / compute_power(noise) ** 0.5

    def _generate_layer(self, noise_type: str, length: int, rng: np.random.Generator) -> np.ndarray:
        if noise_type == "generated":
            return generate_random_noise(length, rng)
        speed = 2 ** rng.uniform(-0.2, 0.25) if noise_type == "babble" else 2 ** rng.triangular(-0.8, 0, 0.6)
        source_length = int(length * speed) + 4
        if noise_type == "babble":
            source = generate_babble(self._babble_sources, source_length, rng)
        elif noise_type == "impacts":
            source = _generate_impacts(source_length, rng)
        else:
            source = sample_excerpt(
                self._recordings[rng.choice(len(self._recording_probabilities), p=self._recording_probabilities)],
                source_length,
                rng,
            )
        layer = change_speed(source, speed)[:length]
        far_field_probability = 0.5 if noise_type == "babble" else 0.2
        # Attenuating the direct path simulates a far-field source.
        return add_reverb(layer, rng) - layer * rng.uniform(0.5, 1) if rng.random() < far_field_probability else layer


def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    # Interpolation is four times faster than a filter, and its artifacts only add variety.
    return soxr.resample(samples, SAMPLE_RATE_HZ * speed, SAMPLE_RATE_HZ, "QQ")


def apply_random_filter(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Simulate another microphone's frequency response. The coefficient bounds keep the filter stable."""
    zeros, poles = rng.uniform(-0.45, 0.45, (2, 2))
    return signal.lfilter([1, *zeros], [1, *poles], samples).astype(np.float32)


def _generate_impacts(length: int, rng: np.random.Generator) -> np.ndarray:
    """Generate the damped resonances of struck objects, over low-level white noise."""
    noise = 0.003 * rng.standard_normal(length, np.float32)
    time_seconds = np.arange(SAMPLE_RATE_HZ // 4, dtype=np.float32) / SAMPLE_RATE_HZ
    for start in rng.integers(length, size=rng.integers(1, 12)):
        frequencies_hz, decay_rates = rng.uniform([400, 10], [7000, 150], (4, 2)).T[..., None].astype(np.float32)
        impact = rng.random(4) @ (
            np.sin(2 * np.pi * frequencies_hz * time_seconds) * np.exp(-decay_rates * time_seconds)
        )
        impact += rng.standard_normal(len(impact)) * np.exp(-rng.uniform(60, 600) * time_seconds)
        noise[start : start + len(impact)] += rng.uniform(0.1, 1) * impact[: length - start]
    return noise
