"""Nearest-neighbor search by cosine similarity, with scores aggregated by label."""

import numpy as np


def normalize_l2(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def compute_dot_products(rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    # Not `@`: BLAS threads would busy-wait afterward and compete with the threads of the next model.
    return np.einsum("ij,j->i", rows, vector)


def compute_standard_scale(rows: np.ndarray) -> np.ndarray:
    # The added terms keep a dimension that is constant in `rows` from dominating a query's similarities.
    deviations = rows.std(0)
    return 1 / (deviations + 0.1 * deviations.mean() + 1e-6)


class TopKAggregator:
    """Reduces row scores to label scores: the mean of a label's `top_k` highest scores, or -1 if it has no rows."""

    def __init__(self, labels: np.ndarray, label_count: int, top_k: int = 1) -> None:
        self._row_order = np.argsort(labels, kind="stable")
        row_counts = np.bincount(labels, minlength=label_count)
        self._present_labels = np.flatnonzero(row_counts)
        self._row_counts = row_counts[self._present_labels]
        self._start_indices = np.cumsum(self._row_counts) - self._row_counts
        self._label_count = label_count
        self._top_k = top_k

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return one score per label. A row whose score is -inf is excluded."""
        remaining_scores, score_sums = scores[self._row_order], np.zeros(len(self._present_labels))
        kth_scores = np.full(len(self._present_labels), -1.0)
        for _ in range(self._top_k):
            max_scores = np.maximum.reduceat(remaining_scores, self._start_indices)
            # A label with fewer than `top_k` rows repeats its lowest score.
            kth_scores = np.where(np.isfinite(max_scores), max_scores, kth_scores)
            score_sums += kth_scores
            remaining_scores = np.where(
                remaining_scores == np.repeat(max_scores, self._row_counts), -np.inf, remaining_scores
            )
        label_scores = np.full(self._label_count, -1.0)
        label_scores[self._present_labels] = score_sums / self._top_k
        return label_scores


class EmbeddingIndex:
    """The bank's embeddings for `method: nearest`, standardized so that no high-variance dimension dominates."""

    def __init__(self, embeddings: np.ndarray, labels: np.ndarray, label_count: int) -> None:
        embeddings = embeddings.astype(np.float32)
        self._mean = embeddings.mean(0)
        self._scale = compute_standard_scale(embeddings)
        self.rows = normalize_l2((embeddings - self._mean) * self._scale)
        self.by_label = TopKAggregator(labels, label_count, top_k=3)

    def compute_similarities(self, embedding: np.ndarray) -> np.ndarray:
        """Return the cosine similarity of `embedding` to each of `rows`."""
        return compute_dot_products(self.rows, normalize_l2((embedding - self._mean) * self._scale).astype(np.float32))

    def compute_label_scores(self, embedding: np.ndarray) -> np.ndarray:
        return self.by_label(self.compute_similarities(embedding))
