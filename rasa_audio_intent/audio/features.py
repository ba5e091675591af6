"""Whisper's input features: the log-mel spectrogram of the speech and a short silence, not padded to 30 s."""

from functools import cache

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from scipy import fft, signal, sparse

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ

MAX_MEL_FRAMES = 3000
HOP_SAMPLES = 160
FRAME_SAMPLES = 2 * HOP_SAMPLES  # the encoder halves the frame rate
_WINDOW_SAMPLES = 400
_WINDOW = signal.get_window("hann", _WINDOW_SAMPLES).astype(np.float32)
# Without trailing silence, the encoder treats the last word as incomplete.
_SILENT_MEL_FRAMES = 20


def compute_log_mel(samples: np.ndarray, band_count: int = 80) -> np.ndarray:
    """Return (band_count, frames) for `samples` and trailing silence, at 100 frames per second. One unit is 40 dB."""
    frame_count = min(2 * count_speech_frames(len(samples)) + _SILENT_MEL_FRAMES, MAX_MEL_FRAMES)
    # CTranslate2 mistakes an encoder output of exactly `band_count` steps for input features.
    frame_count += 2 * (frame_count == 2 * band_count)
    padded = np.pad(samples.astype(np.float32), (_WINDOW_SAMPLES // 2, _WINDOW_SAMPLES))
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW_SAMPLES)[::HOP_SAMPLES][:frame_count]
    spectrum = fft.rfft(windows * _WINDOW)
    power = np.zeros((band_count, frame_count), np.float32)
    power[:, : len(windows)] = get_mel_filters(band_count) @ (spectrum.real**2 + spectrum.imag**2).T
    log_power = np.log10(np.maximum(power, 1e-10))
    return (np.maximum(log_power, log_power.max() - 8) + 4) / 4


def count_speech_frames(sample_count: int) -> int:
    """Return the number of encoder frames that cover `sample_count` samples."""
    return max(1, -(-sample_count // FRAME_SAMPLES))


@cache
def get_mel_filters(band_count: int) -> sparse.csr_matrix:
    # Sparse, because a dense product would start BLAS threads, which then spin-wait and compete with the encoder's.
    return sparse.csr_matrix(
        FeatureExtractor.get_mel_filters(SAMPLE_RATE_HZ, _WINDOW_SAMPLES, band_count), dtype=np.float32
    )
