"""Evaluation metrics as JSON values. Fractions range from 0 to 1, and are None when the denominator is 0."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.stats import binomtest

from rasa_audio_intent.classification.prediction import NO_SPEECH_REASONS
from rasa_audio_intent.evaluation.results import CaseResult, normalize_entities
from rasa_audio_intent.text.examples import FALLBACK_INTENT

FORMAT_VERSION = 1
_CONFIDENCE_BIN_COUNT = 10
_THRESHOLD_STEP_COUNT = 20

Metrics = dict[str, Any]


def compute_metrics(results: Sequence[CaseResult]) -> Metrics:
    """The keys are the stored format of audio_report.json."""
    in_scope_results = [result for result in results if result.is_in_scope]
    latencies_ms = [1000 * result.latency_seconds for result in results]
    confusion_counts = Counter((result.case.intent, result.predicted_intent) for result in results)
    return {
        "version": FORMAT_VERSION,
        "accuracy": compute_proportion(result.is_correct for result in results),
        "in_scope_right": compute_proportion(result.is_correct for result in in_scope_results),
        "in_scope_intent_right": compute_proportion(result.is_intent_correct for result in in_scope_results),
        "in_scope_rejected": compute_proportion(
            result.predicted_intent == FALLBACK_INTENT for result in in_scope_results
        ),
        "out_of_scope_rejected": compute_proportion(result.is_correct for result in results if not result.is_in_scope),
        "rejections": dict(Counter(result.prediction.rejection for result in results if result.prediction.rejection)),
        "latency_ms": dict(zip(("median", "p95", "max"), np.percentile(latencies_ms, [50, 95, 100]).tolist())),
        "intents": _compute_class_metrics(({result.case.intent}, {result.predicted_intent}) for result in results),
        "entities": _compute_entity_metrics(in_scope_results),
        "confusion": [
            {"label": expected, "answer": predicted, "clips": clip_count}
            for (expected, predicted), clip_count in confusion_counts.items()
        ],
        "reliability": _compute_reliability(results),
        "rejection_trade_off": [
            _compute_error_rates(results, step / _THRESHOLD_STEP_COUNT) for step in range(_THRESHOLD_STEP_COUNT + 1)
        ],
        "clips": [_serialize_result(result) for result in results],
    }


def compute_proportion(flags: Iterable[bool]) -> Metrics | None:
    """Return the fraction of `flags` that are true, with its 95% Wilson interval."""
    values = list(flags)
    if not values:
        return None
    true_count, total_count = sum(values), len(values)
    low, high = binomtest(true_count, total_count).proportion_ci(method="wilson")
    return {
        "share": _compute_fraction(values),
        "low": float(low),
        "high": float(high),
        "count": true_count,
        "of": total_count,
    }


def _compute_fraction(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None


def _compute_entity_metrics(results: Sequence[CaseResult]) -> dict[str, Metrics]:
    return _compute_class_metrics(
        (normalize_entities(result.case.entities), normalize_entities(result.prediction.entities))
        for result in results
        if result.case.entities is not None
    )


def _compute_class_metrics(pairs: Iterable[tuple[set, set]]) -> dict[str, Metrics]:
    """Precision and recall from each clip's (expected, predicted) labels. A label is a name or a (name, value)."""
    counts_by_class: dict[str, Counter] = defaultdict(Counter)
    for expected, predicted in pairs:
        for category, labels in ("expected", expected), ("predicted", predicted), ("correct", expected & predicted):
            for label in labels:
                counts_by_class[label if isinstance(label, str) else label[0]][category] += 1
    return {
        name: {
            "precision": counts["correct"] / counts["predicted"] if counts["predicted"] else None,
            "recall": counts["correct"] / counts["expected"] if counts["expected"] else None,
            "f1": 2 * counts["correct"] / (counts["expected"] + counts["predicted"]),
            "support": counts["expected"],
        }
        for name, counts in sorted(counts_by_class.items())
    }


def _compute_reliability(results: Sequence[CaseResult]) -> list[Metrics]:
    """Return the intent accuracy in each confidence bin, over the clips that were not rejected."""
    bins: dict[int, list[CaseResult]] = defaultdict(list)
    for result in results:
        if result.predicted_intent != FALLBACK_INTENT:
            bin_index = min(int(result.prediction.confidence * _CONFIDENCE_BIN_COUNT), _CONFIDENCE_BIN_COUNT - 1)
            bins[bin_index].append(result)
    return [
        {
            "confidence": float(np.mean([result.prediction.confidence for result in bin_results])),
            "right": compute_proportion(result.is_intent_correct for result in bin_results),
        }
        for _, bin_results in sorted(bins.items())
    ]


def _compute_error_rates(results: Sequence[CaseResult], threshold: float) -> Metrics:
    """Return the error rates with the option `rejection` set to `threshold`, before FallbackClassifier."""
    false_rejects, misclassifications, false_accepts = [], [], []
    for result in results:
        is_rejected = result.prediction.rejection in NO_SPEECH_REASONS or result.prediction.scope < threshold
        if result.is_in_scope:
            false_rejects.append(is_rejected)
            misclassifications.append(not is_rejected and not result.matches_label(result.prediction.best_intent))
        else:
            false_accepts.append(not is_rejected)
    return {
        "rejection": threshold,
        "in_scope_rejected": _compute_fraction(false_rejects),
        "in_scope_wrong": _compute_fraction(misclassifications),
        "out_of_scope_accepted": _compute_fraction(false_accepts),
    }


def _serialize_result(result: CaseResult) -> Metrics:
    case = result.case
    return {
        "name": case.name,
        "right": result.is_correct,
        "label": {"intent": case.intent, "text": case.text, "entities": case.entities},
        "answer": asdict(result.prediction),
        "milliseconds": 1000 * result.latency_seconds,
    }
