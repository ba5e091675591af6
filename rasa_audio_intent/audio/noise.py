"""Generates training noise or reads it from a directory, and mixes it with speech."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import fft

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.errors import AudioError

AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mp3", ".mp4", ".oga", ".ogg", ".opus"}
    | {".wav", ".wave", ".webm", ".wma"}
)
MAX_SOURCE_SECONDS = 3600.0


def list_audio_files(directory: str | Path) -> list[Path]:
    """List the audio files in `directory` recursively, in sorted order."""
    root = Path(directory).expanduser()
    if not root.is_dir():
        raise AudioError(f"{directory} is not a directory.")
    files = sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in AUDIO_SUFFIXES and path.is_file() and not path.name.startswith(".")
    )
    if not files:
        raise AudioError(f"{directory} holds no audio files (WAV, FLAC, Ogg, MP3, M4A or WebM).")
    return files


def read_audio_directory(directory: str | Path) -> list[np.ndarray]:
    return [AudioClip.from_file(path, MAX_SOURCE_SECONDS).samples for path in list_audio_files(directory)]


def compute_power(samples: np.ndarray) -> float:
    return float(np.square(samples).mean()) + 1e-12


def sample_excerpt(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return `length` samples from a random offset, wrapping around at the end of `samples`."""
    return samples[(rng.integers(len(samples)) + np.arange(length)) % len(samples)]


def mix_noise(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Add `noise` of the same length at `snr_db`. The level of `speech` is unchanged."""
    noise_gain = np.sqrt(compute_power(speech) / compute_power(noise) / 10 ** (snr_db / 10))
    return (speech + noise * noise_gain).astype(np.float32)


def generate_colored_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    """Generate noise with a random spectral tilt, from white to brown, and random resonances."""
    fft_length = fft.next_fast_len(length, real=True)
    frequencies_hz = np.maximum(fft.rfftfreq(fft_length, 1 / SAMPLE_RATE_HZ), 60)
    resonances_db = np.interp(np.log(frequencies_hz), np.linspace(np.log(60), np.log(8000), 10), rng.normal(0, 5, 10))
    gain = frequencies_hz ** -rng.uniform(0, 1) * 10 ** (resonances_db / 20)
    noise = fft.irfft(fft.rfft(rng.standard_normal(fft_length)) * gain, fft_length)[:length]
    return noise / np.sqrt(compute_power(noise))


def generate_hum(length: int, rng: np.random.Generator) -> np.ndarray:
    """Generate the harmonics of mains hum or a motor, plus colored noise."""
    phase = 2 * np.pi * rng.choice([50, 60, rng.uniform(40, 300)]) * np.arange(length) / SAMPLE_RATE_HZ
    tone = np.sum([rng.random() / harmonic * np.sin(harmonic * phase) for harmonic in range(1, 9)], axis=0)
    return tone / np.sqrt(compute_power(tone)) + generate_colored_noise(length, rng)


def generate_impulsive_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    """Generate decaying bursts, like those of dishes or a machine."""
    samples_since_onset = np.arange(length) + rng.integers(SAMPLE_RATE_HZ)
    samples_since_onset %= int(SAMPLE_RATE_HZ * rng.uniform(0.1, 0.7))
    return generate_colored_noise(length, rng) * (
        0.15 + np.exp(-samples_since_onset / (SAMPLE_RATE_HZ * rng.uniform(0.01, 0.1)))
    )


def generate_babble(babble_sources: Sequence[np.ndarray], length: int, rng: np.random.Generator) -> np.ndarray:
    """Mix several of `babble_sources`, time-reversed so that no word is intelligible."""
    excerpts = [
        sample_excerpt(babble_sources[rng.integers(len(babble_sources))][::-1], length, rng)
        for _ in range(rng.integers(3, 8))
    ]
    return np.sum([excerpt / np.sqrt(compute_power(excerpt)) for excerpt in excerpts], axis=0)


def generate_random_noise(
    length: int,
    rng: np.random.Generator,
    babble_sources: Sequence[np.ndarray] = (),
    recorded_noise: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Generate noise of a random type: recorded with probability 0.5, then babble with 0.4, if sources exist."""
    if len(recorded_noise) and rng.random() < 0.5:
        return sample_excerpt(recorded_noise[rng.integers(len(recorded_noise))], length, rng)
    if len(babble_sources) and rng.random() < 0.4:
        return generate_babble(babble_sources, length, rng)
    generators = (generate_colored_noise, generate_colored_noise, generate_hum, generate_impulsive_noise)
    return generators[rng.integers(len(generators))](length, rng)
