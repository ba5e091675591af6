"""`method: svm`: an RBF support vector machine, fitted by scikit-learn, stored as arrays and run with numpy."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from rasa_audio_intent.classification.methods.spectral import SpectralMethod, StageArrays


class SvmMethod(SpectralMethod):
    parameter_grid: ClassVar[Mapping[str, Sequence[Any]]] = {"C": [0.5, 1, 5, 10, 50], "gamma": [0.25, 0.5, 1, 2, 4]}

    @staticmethod
    def create_estimator(is_grid_search: bool = False) -> Any:
        """The features have a total variance of 1, so `gamma=1` equals the conventional 1 / variance."""
        from sklearn.svm import SVC

        return SVC(C=5, gamma=1, probability=not is_grid_search, random_state=0)

    @staticmethod
    def export_arrays(estimator: Any) -> dict[str, np.ndarray]:
        # scikit-learn flips libsvm's signs for two classes, but not for more.
        sign = -1 if len(estimator.classes_) == 2 else 1
        return {
            "vectors": estimator.support_vectors_.astype(np.float32),
            "counts": estimator.n_support_,
            "weights": (sign * estimator.dual_coef_).astype(np.float32),
            "intercepts": sign * estimator.intercept_,
            "gamma": np.array([estimator.gamma], float),
            "sigmoids": np.stack([estimator.probA_, estimator.probB_]),
        }

    @staticmethod
    def compute_probabilities(arrays: StageArrays, features: np.ndarray) -> np.ndarray:
        """Apply Platt scaling to each pair of classes, and couple the pairs by summing the odds against each class."""
        slopes, offsets = arrays["sigmoids"]
        pair_probabilities = np.clip(expit(-(slopes * _compute_margins(arrays, features) + offsets)), 1e-7, 1 - 1e-7)
        class_count = len(arrays["counts"])
        first, second = np.triu_indices(class_count, 1)
        odds_against_first = np.bincount(first, (1 - pair_probabilities) / pair_probabilities, class_count)
        odds_against_second = np.bincount(second, pair_probabilities / (1 - pair_probabilities), class_count)
        scores = 1 / (1 + (odds_against_first + odds_against_second))
        return scores / scores.sum()


def _compute_margins(arrays: StageArrays, features: np.ndarray) -> np.ndarray:
    """Return the decision value of each pair of classes i < j. A positive value selects i."""
    kernel = np.exp(-arrays["gamma"] * np.square(arrays["vectors"] - features).sum(axis=1))
    support_counts = arrays["counts"]
    # Column i holds the contribution of class i's support vectors to its pair with each other class, in class order.
    contributions = np.add.reduceat(arrays["weights"] * kernel, np.cumsum(support_counts) - support_counts, axis=1)
    first, second = np.triu_indices(len(support_counts), 1)
    return contributions[second - 1, first] + contributions[first, second] + arrays["intercepts"]
