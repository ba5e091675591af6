"""Spectral block features (Udrea): statistics over a fixed grid, for a clip of any length."""

import numpy as np
from scipy import fft

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.features import compute_log_mel

GRID_SIZE = 15
_MEL_BANDS = 80
_CEPSTRAL_COEFFICIENT_COUNT = 13
_HOP_SAMPLES = SAMPLE_RATE_HZ // 100
# One unit of `compute_log_mel` is 40 dB.
_TRIM_DYNAMIC_RANGE = 25 / 40


def compute_block_features(speech_samples: np.ndarray) -> np.ndarray:
    """Return the mean and standard deviation of each grid cell of the log-mel spectrogram and of its cepstra."""
    mel = _trim_spectrogram(compute_log_mel(speech_samples, _MEL_BANDS)[:, : len(speech_samples) // _HOP_SAMPLES + 1])
    # The frames of a very short word are repeated until every grid column has one.
    mel = np.repeat(mel - mel.max(), -(-GRID_SIZE // mel.shape[1]), axis=1)
    cepstra = fft.dct(mel, axis=0, norm="ortho")[:_CEPSTRAL_COEFFICIENT_COUNT]
    return np.concatenate(
        [_compute_cell_statistics(mel, GRID_SIZE), _compute_cell_statistics(cepstra, _CEPSTRAL_COEFFICIENT_COUNT)],
        dtype=np.float32,
    )


def _trim_spectrogram(mel: np.ndarray) -> np.ndarray:
    """Remove the margin that `extract_speech` leaves, because the grid must align with the word's boundaries."""
    levels = mel.max(axis=0)
    noise_threshold = np.interp(0.25, [0, 1], [np.quantile(levels, 0.1), levels.max()])
    threshold = max(levels.max() - _TRIM_DYNAMIC_RANGE, noise_threshold)
    active_frames = np.flatnonzero(levels >= np.float32(threshold))
    return mel[:, active_frames[0] : active_frames[-1] + 1]


def _compute_cell_statistics(matrix: np.ndarray, grid_row_count: int) -> np.ndarray:
    row_offsets, column_offsets = (
        np.arange(cell_count) * length // cell_count
        for length, cell_count in zip(matrix.shape, (grid_row_count, GRID_SIZE))
    )

    def sum_cells(values: np.ndarray) -> np.ndarray:
        row_sums = np.add.reduceat(values, row_offsets, axis=0, dtype=float)
        return np.add.reduceat(row_sums, column_offsets, axis=1).ravel()

    cell_areas = sum_cells(np.ones_like(matrix))
    means = sum_cells(matrix) / cell_areas
    return np.concatenate([means, np.sqrt(np.maximum(sum_cells(matrix**2) / cell_areas - means**2, 0))])
