"""Distortion measures over 30 ms frames, as defined in Loizou's "Speech Enhancement"."""

import numpy as np
from scipy import fft, linalg, signal

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ

_FRAME_SAMPLES = 480
_FFT_SIZE = 1024
_BAND_COUNT = 25
_LPC_ORDER = 16
_SNR_RANGE_DB = (-10, 35)
_EPSILON = np.finfo(float).eps


def compute_snr(reference: np.ndarray, processed: np.ndarray) -> float:
    speech_energy, error_energy = (
        np.square(_split_frames(samples)).sum(axis=1) + _EPSILON for samples in (reference, reference - processed)
    )
    return float(np.clip(10 * np.log10(speech_energy / error_energy), *_SNR_RANGE_DB).mean())


def compute_weighted_snr(reference: np.ndarray, processed: np.ndarray) -> float:
    """fwSNRseg, in dB: the SNR in each critical band, weighted by the band's magnitude in `reference`."""
    reference_bands, processed_bands = (
        spectra / spectra.sum(axis=1, keepdims=True) @ _build_band_filters() + _EPSILON
        for spectra in map(_compute_spectra, (reference, processed))
    )
    ratios = 10 * np.log10(reference_bands**2 / np.maximum((reference_bands - processed_bands) ** 2, _EPSILON))
    return float(np.clip(np.average(ratios, axis=1, weights=reference_bands**0.2), *_SNR_RANGE_DB).mean())


def compute_likelihood_ratio(reference: np.ndarray, processed: np.ndarray) -> float:
    """LLR: the log ratio of a reference frame's LPC residuals under the processed frame's predictor and its own."""
    ratios = []
    for reference_lags, processed_lags in zip(*map(_compute_autocorrelations, (reference, processed))):
        predictors = (
            np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])] for lags in (reference_lags, processed_lags)
        )
        reference_residual, processed_residual = (
            predictor @ linalg.toeplitz(reference_lags) @ predictor for predictor in predictors
        )
        ratios.append(np.log(processed_residual / reference_residual))
    return _compute_trimmed_mean(np.array(ratios))


def compute_slope_distance(reference: np.ndarray, processed: np.ndarray) -> float:
    """WSS: Klatt's difference between spectral slopes, weighted toward the peaks."""
    reference_levels, processed_levels = (
        10 * np.log10(np.maximum(_compute_spectra(samples) ** 2 @ _build_band_filters(), 1e-10))
        for samples in (reference, processed)
    )
    weights = _compute_slope_weights(reference_levels) + _compute_slope_weights(processed_levels)
    return _compute_trimmed_mean(np.average(np.diff(reference_levels - processed_levels) ** 2, axis=1, weights=weights))


def _compute_slope_weights(levels: np.ndarray) -> np.ndarray:
    is_rising, start_levels = np.diff(levels) > 0, levels[:, :-1]
    # The nearest peak is in the ascending direction. As in the book's code, a rise ends at its second-to-last band.
    left_peaks, right_peaks = start_levels.copy(), start_levels.copy()
    for band in range(1, _BAND_COUNT - 1):
        left_peaks[:, band] = np.where(is_rising[:, band - 1], left_peaks[:, band], left_peaks[:, band - 1])
        right_peaks[:, -band - 1] = np.where(is_rising[:, -band], right_peaks[:, -band], right_peaks[:, -band - 1])
    below_maximum_db = levels.max(axis=1, keepdims=True) - start_levels
    return 20 / (20 + below_maximum_db) / (1 + np.where(is_rising, right_peaks, left_peaks) - start_levels)


def _split_frames(samples: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(samples + _EPSILON, _FRAME_SAMPLES)[:: _FRAME_SAMPLES // 4]
    return frames[:-1] * signal.windows.hann(_FRAME_SAMPLES + 2)[1:-1]


def _compute_spectra(samples: np.ndarray) -> np.ndarray:
    return np.abs(fft.rfft(_split_frames(samples), _FFT_SIZE))[:, :-1]


def _compute_autocorrelations(samples: np.ndarray) -> np.ndarray:
    lags = fft.irfft(np.abs(fft.rfft(_split_frames(samples), _FFT_SIZE)) ** 2)[:, : _LPC_ORDER + 1]
    # Keeps the Toeplitz system of a silent frame nonsingular.
    lags[:, 0] *= 1 + 1e-12
    return lags


def _build_band_filters() -> np.ndarray:
    """Return (bins, bands) gains. Each critical band is centered one bandwidth above the previous one."""
    bins_per_hz = _FFT_SIZE / SAMPLE_RATE_HZ
    filters, center_hz = [], 50.0
    for _ in range(_BAND_COUNT):
        bandwidth_hz = max(70.0, 0.537025 * center_hz**0.79)
        distance = (np.arange(_FFT_SIZE // 2) - int(center_hz * bins_per_hz)) / (bandwidth_hz * bins_per_hz)
        filters.append(70 / bandwidth_hz * np.exp(-11 * distance**2))
        center_hz += bandwidth_hz
    gains = np.transpose(filters)
    return gains * (gains > np.exp(-30 / 4.606))


def _compute_trimmed_mean(distances: np.ndarray) -> float:
    """Return the mean of the lowest 95% of `distances`."""
    return float(np.sort(distances)[: round(0.95 * len(distances))].mean())
