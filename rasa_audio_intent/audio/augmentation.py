"""Data augmentation that simulates different speakers, rooms and telephone channels."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ, resample_audio
from rasa_audio_intent.audio.noise import compute_power, generate_random_noise, mix_noise
from rasa_audio_intent.audio.pcm import from_pcm_bytes, to_pcm_bytes

TELEPHONE_RATE_HZ = 8_000


def augment_waveform(
    samples: np.ndarray,
    rng: np.random.Generator,
    is_noisy: bool = True,
    babble_sources: Sequence[np.ndarray] = (),
    recorded_noise: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Apply a random pitch, speed, reverberation, noise and channel. Babble noise is mixed from `babble_sources`."""
    # Resampling changes the tempo, the pitch and the apparent vocal tract length together.
    augmented = resample_audio(samples, SAMPLE_RATE_HZ * rng.uniform(0.85, 1.15), SAMPLE_RATE_HZ)
    speech_power = compute_power(augmented)
    augmented = np.pad(augmented, (SAMPLE_RATE_HZ * rng.uniform(0, 0.4, 2)).astype(int))
    if rng.random() < 0.3:
        augmented = add_reverb(augmented, rng)
    snr_db = rng.uniform(0, 20) if is_noisy else rng.uniform(30, 50)
    # The SNR refers to the power of the speech, excluding the padding that was just added.
    snr_db += 10 * np.log10(compute_power(augmented) / speech_power)
    augmented = mix_noise(augmented, generate_random_noise(len(augmented), rng, babble_sources, recorded_noise), snr_db)
    return simulate_telephone_channel(augmented) if rng.random() < 0.5 else augmented


def add_reverb(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    response_length = int(SAMPLE_RATE_HZ * rng.uniform(0.1, 0.5))
    impulse_response = rng.standard_normal(response_length) * np.logspace(0, -3, response_length)
    impulse_response *= rng.uniform(0.2, 0.8) / np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    return signal.fftconvolve(samples, impulse_response)[: len(samples)].astype(np.float32)


def simulate_telephone_channel(samples: np.ndarray) -> np.ndarray:
    narrowband = resample_audio(samples / max(1.0, float(np.abs(samples).max())), SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ)
    return resample_audio(from_pcm_bytes(to_pcm_bytes(narrowband, "mulaw"), "mulaw"), TELEPHONE_RATE_HZ, SAMPLE_RATE_HZ)
