"""The acoustic similarity of a clip to each command: sensitive to segment order, and normalized for the speaker."""

from collections.abc import Mapping

import numpy as np
from scipy import linalg

from rasa_audio_intent.encoders.neighbors import compute_dot_products, compute_standard_scale, normalize_l2

# Added to the within-command variance, which is estimated from few voices.
_SHRINKAGE = 1.0
_RESIDUAL_WEIGHT = 2.0


def train_acoustic_scorer(
    segment_embeddings: np.ndarray,
    command_indices: np.ndarray,
    command_count: int,
    residual_axes: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Fit one centroid per command, and a whitening matrix that attenuates the directions of within-command variance.

    `segment_embeddings` has shape (rows, segments, dimension), and `command_indices` holds each row's command.
    `residual_axes` are further directions to attenuate: those in which recorded speech differs from synthesized.
    """
    mean = segment_embeddings.mean(0)
    scale = compute_standard_scale(segment_embeddings.reshape(-1, segment_embeddings.shape[2]))
    standardized = (segment_embeddings - mean) * scale
    command_means = _compute_group_means(standardized, command_indices, command_count)
    residuals = (standardized - command_means[command_indices]).reshape(-1, len(scale))
    covariance = residuals.T @ residuals / len(residuals)
    if residual_axes is not None:
        covariance += _RESIDUAL_WEIGHT * (residual_axes * scale).T @ (residual_axes * scale)
    variances, axes = linalg.eigh(covariance)
    whitening = (axes / np.sqrt(variances + _SHRINKAGE)).T
    centroids = normalize_l2((command_means @ whitening.T).reshape(command_count, -1))
    arrays = {"mean": mean, "whitening": whitening * scale, "centroids": centroids}
    return {name: array.astype(np.float16 if name == "centroids" else np.float32) for name, array in arrays.items()}


def _compute_group_means(rows: np.ndarray, group_indices: np.ndarray, group_count: int) -> np.ndarray:
    sums = np.zeros((group_count, *rows.shape[1:]), np.float32)
    np.add.at(sums, group_indices, rows)
    return sums / np.maximum(np.bincount(group_indices, minlength=group_count), 1)[:, None, None]


class AcousticScorer:
    def __init__(self, arrays: Mapping[str, np.ndarray], negative_embeddings: np.ndarray | None = None) -> None:
        self._mean, self._whitening = arrays["mean"], arrays["whitening"]
        self._centroids = arrays["centroids"].astype(np.float32)
        if negative_embeddings is not None:
            whitened = (negative_embeddings - self._mean).reshape(-1, len(self._whitening)) @ self._whitening.T
            self._centroids = np.vstack([self._centroids, normalize_l2(whitened.reshape(len(negative_embeddings), -1))])

    def compute_similarities(self, segment_embeddings: np.ndarray) -> np.ndarray:
        """Return the cosine similarity to each command (0 for one without audio), and then to each negative."""
        whitened = np.concatenate(
            [compute_dot_products(self._whitening, segment) for segment in segment_embeddings - self._mean]
        )
        return compute_dot_products(self._centroids, normalize_l2(whitened))
