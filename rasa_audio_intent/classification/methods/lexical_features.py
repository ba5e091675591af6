"""Hashed TF-IDF vectors of words and word pairs. They tell a bot's own wording from a related topic's."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

# The lexical vector's share of the similarity of two texts. The sentence embedding has the rest.
LEXICAL_WEIGHT = 0.25
_VECTORIZER = HashingVectorizer(ngram_range=(1, 2), n_features=2048, norm=None)


def compute_inverse_frequencies(texts: Sequence[str]) -> np.ndarray:
    document_counts = np.ravel((_VECTORIZER.transform(texts) != 0).sum(0))
    return (np.log((1 + len(texts)) / (1 + document_counts)) + 1).astype(np.float32)


def compute_lexical_vectors(texts: Sequence[str], inverse_frequencies: np.ndarray) -> sparse.csr_matrix:
    vectors = _VECTORIZER.transform(texts)
    vectors.data *= inverse_frequencies[vectors.indices]
    return normalize(vectors, copy=False)


def join_features(embeddings: np.ndarray, lexical_vectors: np.ndarray) -> np.ndarray:
    """Return unit vectors whose dot product is the weighted mean of both similarities."""
    parts = embeddings * (1 - LEXICAL_WEIGHT) ** 0.5, lexical_vectors * LEXICAL_WEIGHT**0.5
    return np.concatenate(parts, axis=-1, dtype=np.float32)
