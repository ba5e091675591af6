"""Distinguishes the echo of the bot's playback from the caller's speech."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ

MAX_DELAY_SECONDS = 1.2
_COMPARISON_SAMPLES = SAMPLE_RATE_HZ
_FRAME_SAMPLES = 1024
_HOP_SAMPLES = 128
_TELEPHONE_BAND_HZ = (300, 3400)
_TELEPHONE_BAND_BINS = slice(20, 216)
_SMOOTHING_BINS = 18
_MIN_HARMONIC_CORRELATION = 0.38
# A short word at the bot's pitch has its harmonics by chance, so the first detection needs a matching waveform too.
_MIN_WAVEFORM_PEAK_RATIO = 6.0
_PEAK_NEIGHBORHOOD_SAMPLES = 400


@dataclass
class _ReferenceSignal:
    start_time: float  # seconds, on the same clock as the `now` arguments
    samples: np.ndarray

    @property
    def end_time(self) -> float:
        return self.start_time + len(self.samples) / SAMPLE_RATE_HZ


class EchoDetector:
    """Correlates the harmonics of the input with those of recent playback. Reverb and codecs preserve harmonics."""

    def __init__(self) -> None:
        self._references: deque[_ReferenceSignal] = deque(maxlen=8)
        self._has_echo_path = False

    def record_playback(self, samples: np.ndarray, now: float) -> None:
        self._references.append(_ReferenceSignal(now, samples))

    def record_stop(self, now: float) -> None:
        """Truncate the latest reference signal at `now`."""
        if self._references:
            latest = self._references[-1]
            latest.samples = latest.samples[: round((now - latest.start_time) * SAMPLE_RATE_HZ)]

    def is_echo(self, input_samples: np.ndarray, now: float) -> bool:
        """Return whether `input_samples`, which end at `now`, consist mostly of the bot's playback."""
        input_samples = input_samples[-_COMPARISON_SAMPLES:]
        reference_samples = self._render_reference(now - len(input_samples) / SAMPLE_RATE_HZ - MAX_DELAY_SECONDS, now)
        if len(input_samples) < _FRAME_SAMPLES or not reference_samples.any():
            return False
        if _compute_max_correlation(input_samples, reference_samples) < _MIN_HARMONIC_CORRELATION:
            return False
        if not self._has_echo_path:
            peak_ratio = _compute_waveform_peak_ratio(input_samples, reference_samples)
            self._has_echo_path = peak_ratio >= _MIN_WAVEFORM_PEAK_RATIO
        return self._has_echo_path

    def _render_reference(self, start_time: float, end_time: float) -> np.ndarray:
        """Return the playback from `start_time` to `end_time`, with zeros in its gaps."""
        samples = np.zeros(round((end_time - start_time) * SAMPLE_RATE_HZ), np.float32)
        for reference in self._references:
            offset = round((reference.start_time - start_time) * SAMPLE_RATE_HZ)
            if reference.end_time > start_time and offset < len(samples):
                overlap = reference.samples[max(0, -offset) : len(samples) - offset]
                samples[max(0, offset) :][: len(overlap)] = overlap
        return samples


def _compute_max_correlation(input_samples: np.ndarray, reference_samples: np.ndarray) -> float:
    """Return the maximum normalized cross-correlation over all delays."""
    reference_harmonics, input_harmonics = _extract_harmonics(reference_samples), _extract_harmonics(input_samples)
    products = signal.fftconvolve(reference_harmonics, input_harmonics[::-1], "valid", axes=0).sum(axis=1)
    energies = np.convolve(np.square(reference_harmonics).sum(axis=1), np.ones(len(input_harmonics)), "valid")
    norms = np.sqrt((energies + 1e-3 * energies.max()) * np.square(input_harmonics).sum() + 1e-12)
    return float((products / norms).max())


def _compute_waveform_peak_ratio(input_samples: np.ndarray, reference_samples: np.ndarray) -> float:
    """Return the peak of the phase-only cross-correlation (GCC-PHAT), relative to its deviation at nearby delays."""
    length = fft.next_fast_len(len(input_samples) + len(reference_samples))
    spectrum = fft.rfft(reference_samples, length) * fft.rfft(input_samples, length).conj()
    is_in_band = np.digitize(fft.rfftfreq(length, 1 / SAMPLE_RATE_HZ), _TELEPHONE_BAND_HZ) == 1
    correlations = fft.irfft(is_in_band * np.exp(1j * np.angle(spectrum)), length)
    peak_index = np.abs(correlations[: len(reference_samples) - len(input_samples) + 1]).argmax()
    offsets = np.arange(-_PEAK_NEIGHBORHOOD_SAMPLES, _PEAK_NEIGHBORHOOD_SAMPLES)
    return float(abs(correlations[peak_index]) / correlations.take(peak_index + offsets, mode="wrap").std())


def _extract_harmonics(samples: np.ndarray) -> np.ndarray:
    """Return the spectrogram (frames, bins) minus its envelope, which depends on the vowel and not on the speaker."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME_SAMPLES)[::_HOP_SAMPLES]
    spectrum = np.sqrt(np.abs(np.fft.rfft(frames * np.hanning(_FRAME_SAMPLES))[:, _TELEPHONE_BAND_BINS]))
    return spectrum - ndimage.uniform_filter1d(spectrum, _SMOOTHING_BINS, axis=1)
