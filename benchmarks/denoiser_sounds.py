"""The noises and SNRs of the denoiser's benchmarks. No shipped model was trained on these recordings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rasa_audio_intent.audio.noise import compute_power, mix_noise, read_audio_directory, sample_excerpt

PAPER_SNRS_DB = (-20, -15, -5, 5, 15, 20)
_MIN_NOISE_POWER = 1e-7


def read_unseen_noises(suites_directory: Path) -> list[np.ndarray]:
    noises = read_audio_directory(suites_directory / "assistant/no_speech")
    return [noise for noise in noises if compute_power(noise) > _MIN_NOISE_POWER]


def sample_nonsilent_noise(noises: Sequence[np.ndarray], length: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random excerpt of a random noise. Silence can't be scaled to an SNR, so a silent excerpt is redrawn."""
    while True:
        noise = sample_excerpt(noises[rng.integers(len(noises))], length, rng)
        if compute_power(noise) > _MIN_NOISE_POWER:
            return noise


def add_noise(speech: np.ndarray, noises: Sequence[np.ndarray], snr_db: float, rng: np.random.Generator) -> np.ndarray:
    return mix_noise(speech, sample_nonsilent_noise(noises, len(speech), rng), snr_db)
