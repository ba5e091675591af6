"""Calibrates scores into probabilities on held-out examples."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# More held-out queries than this add training time without changing the result.
MAX_QUERIES = 600
# The prior weights count as much as this many queries.
_PRIOR_STRENGTH = 20.0


def select_query_indices(row_count: int) -> np.ndarray:
    """Return at most `MAX_QUERIES` evenly spaced row indices."""
    return np.unique(np.linspace(0, row_count - 1, min(row_count, MAX_QUERIES)).round().astype(int))


def fit_weights(scores: np.ndarray, labels: np.ndarray, prior_weights: np.ndarray) -> np.ndarray:
    """Return the positive weights for which softmax(scores @ weights) best predicts `labels`.

    `scores` has shape (queries, intents, score types). The weights are regularized toward `prior_weights`.
    """
    if not len(labels):
        return prior_weights

    def compute_loss_and_gradient(log_ratios: np.ndarray) -> tuple[float, np.ndarray]:
        weights = prior_weights * np.exp(log_ratios)
        log_probabilities = log_softmax(scores @ weights, axis=1)
        target_indices = np.arange(len(labels)), labels
        weight_gradient = np.einsum("qi,qik->k", np.exp(log_probabilities), scores) - scores[target_indices].sum(0)
        prior_gradient = _PRIOR_STRENGTH * log_ratios
        loss = prior_gradient @ log_ratios / 2 - log_probabilities[target_indices].sum()
        return loss, prior_gradient + weight_gradient * weights

    result = minimize(compute_loss_and_gradient, np.zeros(len(prior_weights)), jac=True, method="L-BFGS-B")
    return prior_weights * np.exp(result.x)
