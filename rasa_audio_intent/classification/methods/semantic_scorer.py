"""Scores a sentence embedding against those of the examples, and detects out-of-scope text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import linalg
from scipy.special import expit, log_softmax

from rasa_audio_intent.classification.calibration import fit_weights, select_query_indices
from rasa_audio_intent.classification.methods.lexical_features import (
    LEXICAL_WEIGHT,
    compute_lexical_vectors,
    join_features,
)
from rasa_audio_intent.encoders.neighbors import TopKAggregator, compute_dot_products

# Model-written utterances that are not addressed to a bot. The first `_UNRELATED_TEXT_COUNT` are mutually unrelated,
# and measure the sentence encoder's baseline cosine similarity.
OUT_OF_SCOPE_TEXTS = Path(__file__).with_name("out_of_scope.txt").read_text().splitlines()
_UNRELATED_TEXT_COUNT = 6
# Model-written requests that callers make of other bots.
GENERIC_REQUEST_TEXTS = Path(__file__).with_name("generic_requests.txt").read_text().splitlines()
# A generic request with a higher in-scope score may be one of this bot's, so it is not a negative example.
_MAX_NEGATIVE_SCORE = 0.55
# With fewer examples per intent, the negatives outweigh the examples and paraphrases are rejected.
_MIN_INTENT_SIZE_FOR_NEGATIVES = 8
# The negatives lower the scores of in-scope texts too, by about this much over the root of the examples per intent.
_NEGATIVES_SCORE_DROP = 0.29
_NEGATIVES_RIDGE_PENALTY = 2.0
# The regression target of the out-of-scope class for a generic request, which resembles the bot's own requests more
# than `OUT_OF_SCOPE_TEXTS` do, and for those texts, where it offsets the lower threshold.
_GENERIC_TARGET, _UNADDRESSED_TARGET = 0.75, 1.5
_RIDGE_PENALTY = 1.0
_PRIOR_WEIGHTS = np.array([10.0, 6.0])
_NEIGHBOR_COUNT = 3
# The in-scope score of a text is the maximum over the intents of three terms. The linear score captures what the
# intent's examples have in common. The neighbors' cosine similarity, rescaled from unrelated (0) to identical (1), is
# added with the first weight. The linear score of the out-of-scope class is subtracted with the second.
_NEIGHBOR_WEIGHT, _OUT_OF_SCOPE_WEIGHT = 0.5, 0.4
# A bot with too few examples for an estimate gets the minimum.
_MIN_THRESHOLD, _MAX_THRESHOLD = 0.33, 0.55
# Among the held-out examples that are classified correctly.
_FALSE_REJECTION_RATE = 0.01
# With this many held-out examples, the estimated threshold and `_MIN_THRESHOLD` have equal weight.
_THRESHOLD_PRIOR_STRENGTH = 100
_IN_SCOPE_SLOPE = 15.0
# An out-of-scope text tends to lie between intents, so the log-probability of the best intent is added to the margin
# with this weight. It is centered on its mean over this fraction of the held-out examples: the lowest-scoring.
_CONFIDENCE_WEIGHT = 0.25
_BORDERLINE_FRACTION = 0.05
_MIN_BORDERLINE_COUNT = 5
INVERSE_FREQUENCIES_ARRAY = "inverse_frequencies"
_BORDERLINE_ARRAY = "borderline_log_prob"


@dataclass(frozen=True)
class SemanticScores:
    logits: np.ndarray  # for each intent, conditional on the text being in scope
    margin: float  # the in-scope score minus the threshold
    similarities: np.ndarray  # to each training embedding, without the lexical features


def compute_in_scope_probability(margin: float) -> float:
    return float(expit(_IN_SCOPE_SLOPE * margin))


def accepts_generic_negatives(labels: np.ndarray) -> bool:
    return _get_median_intent_size(labels) >= _MIN_INTENT_SIZE_FOR_NEGATIVES


def train_with_generic_negatives(
    embeddings: np.ndarray,
    labels: np.ndarray,
    intent_count: int,
    out_of_scope_embeddings: np.ndarray,
    generic_embeddings: np.ndarray,
) -> dict[str, np.ndarray]:
    """Train twice: the first scorer selects the generic requests that are out of scope for this bot."""
    arrays = train_semantic_scorer(embeddings, labels, intent_count, out_of_scope_embeddings)
    scorer = SemanticScorer(arrays)
    margins = np.array([scorer.score_embedding(embedding).margin for embedding in generic_embeddings])
    negatives = generic_embeddings[margins + arrays["threshold"] < _MAX_NEGATIVE_SCORE]
    targets = np.repeat([_UNADDRESSED_TARGET, _GENERIC_TARGET], [len(out_of_scope_embeddings), len(negatives)])
    arrays = train_semantic_scorer(
        embeddings,
        labels,
        intent_count,
        np.concatenate([out_of_scope_embeddings, negatives]),
        targets,
        _NEGATIVES_RIDGE_PENALTY,
    )
    return arrays | {"threshold": arrays["threshold"] - _NEGATIVES_SCORE_DROP / _get_median_intent_size(labels) ** 0.5}


def _get_median_intent_size(labels: np.ndarray) -> float:
    return float(np.median(np.unique(labels, return_counts=True)[1]))


def train_semantic_scorer(
    embeddings: np.ndarray,
    labels: np.ndarray,
    intent_count: int,
    out_of_scope_embeddings: np.ndarray,
    out_of_scope_targets: np.ndarray | float = 1.0,
    ridge_penalty: float = _RIDGE_PENALTY,
) -> dict[str, np.ndarray]:
    """Fit a ridge classifier, then calibrate its weights and the threshold by leave-one-out validation.

    `embeddings` has one row per distinct spoken form of an intent.
    """
    rows = np.concatenate([embeddings, out_of_scope_embeddings], dtype=np.float64)
    out_of_scope_count = len(out_of_scope_embeddings)
    class_sizes = np.bincount(labels, minlength=intent_count)
    # A rare intent has more weight per example than a frequent one, but less in total.
    example_weights = class_sizes[labels] ** -0.5 / np.mean(class_sizes[labels] ** -0.5)
    row_weights = np.append(example_weights, np.ones(out_of_scope_count))[:, None]
    targets = np.eye(intent_count + 1)[np.append(labels, np.full(out_of_scope_count, intent_count))]
    targets[len(embeddings) :, -1] = out_of_scope_targets
    unrelated_rows = rows[len(embeddings) :][:_UNRELATED_TEXT_COUNT]
    baseline = (unrelated_rows @ unrelated_rows.T)[np.triu_indices(_UNRELATED_TEXT_COUNT, 1)].mean()
    scatter = rows.T @ (rows * row_weights) + ridge_penalty * (1 - baseline) * np.eye(rows.shape[1])
    pseudoinverse = linalg.solve(scatter, (rows * row_weights).T, assume_a="pos")
    coefficients = pseudoinverse @ targets
    query_indices = np.array(
        [index for index in select_query_indices(len(embeddings)) if class_sizes[labels[index]] > _NEIGHBOR_COUNT], int
    )
    query_labels = labels[query_indices]
    # Ridge regression has closed-form leave-one-out predictions, so it is not refitted.
    leverage = np.einsum("ij,ji->i", rows[query_indices], pseudoinverse[:, query_indices])[:, None]
    linear_scores = (rows[query_indices] @ coefficients - leverage * targets[query_indices]) / (1 - leverage)
    similarities = (rows[query_indices] @ rows[: len(embeddings)].T - baseline) / (1 - baseline)
    similarities[np.arange(len(query_indices)), query_indices] = -np.inf
    aggregate_by_intent = TopKAggregator(labels, intent_count, _NEIGHBOR_COUNT)
    neighbor_scores = np.array([*map(aggregate_by_intent, similarities)]).reshape(-1, intent_count)
    in_scope_scores = _compute_in_scope_scores(linear_scores, neighbor_scores)
    is_correct = in_scope_scores.argmax(1) == query_labels
    features = np.stack([linear_scores[:, :-1], neighbor_scores], -1)
    weights = fit_weights(features, query_labels, _PRIOR_WEIGHTS)
    arrays = {
        "vectors": embeddings,
        "labels": labels,
        "head": coefficients.T.astype(np.float32),
        "weights": weights,
        "floor": np.array([baseline]),
        "threshold": np.array([_estimate_threshold(in_scope_scores.max(1)[is_correct])]),
    }
    borderline_count = int(_BORDERLINE_FRACTION * is_correct.sum())
    if borderline_count >= _MIN_BORDERLINE_COUNT:
        order = np.argsort(in_scope_scores.max(1)[is_correct])
        log_probs = log_softmax(features[is_correct][order[:borderline_count]] @ weights, axis=1).max(1)
        arrays[_BORDERLINE_ARRAY] = log_probs.mean(keepdims=True)
    return arrays


def _compute_in_scope_scores(linear_scores: np.ndarray, neighbor_scores: np.ndarray) -> np.ndarray:
    """The last entry of `linear_scores` belongs to the out-of-scope class."""
    out_of_scope_penalty = _OUT_OF_SCOPE_WEIGHT * np.maximum(linear_scores[..., -1:], 0)
    return linear_scores[..., :-1] + _NEIGHBOR_WEIGHT * neighbor_scores - out_of_scope_penalty


def _estimate_threshold(in_scope_scores: np.ndarray) -> float:
    query_count = len(in_scope_scores)
    quantile = np.quantile(in_scope_scores, _FALSE_REJECTION_RATE) if query_count else _MIN_THRESHOLD
    weight = query_count / (query_count + _THRESHOLD_PRIOR_STRENGTH)
    return float(np.clip(weight * quantile + (1 - weight) * _MIN_THRESHOLD, _MIN_THRESHOLD, _MAX_THRESHOLD))


class SemanticScorer:
    def __init__(self, arrays: Mapping[str, np.ndarray], texts: Sequence[str] = ()) -> None:
        """`texts` are those of the training embeddings. They are needed if the scorer has lexical features."""
        self.embeddings = arrays["vectors"].astype(np.float32)
        self._coefficients, self._weights = arrays["head"], arrays["weights"]
        [self._baseline], [self._threshold] = arrays["floor"], arrays["threshold"]
        self._borderline_log_prob = arrays.get(_BORDERLINE_ARRAY)  # None for a bot with few examples
        self._aggregate_by_intent = TopKAggregator(arrays["labels"], len(self._coefficients) - 1, _NEIGHBOR_COUNT)
        self._inverse_frequencies = arrays.get(INVERSE_FREQUENCIES_ARRAY)
        if self._inverse_frequencies is not None:
            self._lexical_vectors = compute_lexical_vectors(texts, self._inverse_frequencies)

    def score_embedding(self, embedding: np.ndarray, text: str = "") -> SemanticScores:
        features = embedding
        similarities = semantic_similarities = compute_dot_products(self.embeddings, embedding)
        if self._inverse_frequencies is not None:
            [lexical_vector] = compute_lexical_vectors([text], self._inverse_frequencies).toarray()
            features = join_features(embedding, lexical_vector)
            lexical_similarities = self._lexical_vectors @ lexical_vector
            similarities = (1 - LEXICAL_WEIGHT) * semantic_similarities + LEXICAL_WEIGHT * lexical_similarities
        linear_scores = compute_dot_products(self._coefficients, features)
        neighbor_scores = self._aggregate_by_intent(self._rescale_similarities(similarities))
        logits = self._weights[0] * linear_scores[:-1] + self._weights[1] * neighbor_scores
        margin = float(_compute_in_scope_scores(linear_scores, neighbor_scores).max() - self._threshold)
        if self._borderline_log_prob is not None:
            margin += _CONFIDENCE_WEIGHT * float(log_softmax(logits).max() - self._borderline_log_prob[0])
        return SemanticScores(logits, margin, self._rescale_similarities(semantic_similarities))

    def _rescale_similarities(self, similarities: np.ndarray) -> np.ndarray:
        return (similarities - self._baseline) / (1 - self._baseline)
