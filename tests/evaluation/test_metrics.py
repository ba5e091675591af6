import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.evaluation.metrics import compute_metrics, compute_proportion
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from tests.evaluation.results import build_result


def get_counts(proportion):
    return proportion["count"], proportion["of"]


def test_proportion_has_a_wilson_interval():
    proportion = compute_proportion([True] * 90 + [False] * 10)
    assert (proportion["share"], proportion["low"], proportion["high"]) == pytest.approx(
        (0.9, 0.8256, 0.9448), abs=1e-4
    )
    assert compute_proportion([]) is None


def test_rejection_is_correct_only_for_an_out_of_scope_clip():
    metrics = compute_metrics(
        [
            build_result("yes", "yes"),
            build_result("yes", "no"),
            build_result("no", "no"),
            build_result("no", FALLBACK_INTENT, best_intent="no", rejection="out_of_scope", scope=0.3),
            build_result(FALLBACK_INTENT, FALLBACK_INTENT, best_intent=None, rejection="silence"),
            build_result(FALLBACK_INTENT, "no", scope=0.6),
        ]
    )
    assert get_counts(metrics["accuracy"]) == (3, 6)
    assert get_counts(metrics["in_scope_right"]) == (2, 4)
    assert get_counts(metrics["in_scope_rejected"]) == (1, 4)
    assert get_counts(metrics["out_of_scope_rejected"]) == (1, 2)
    assert metrics["rejections"] == {"out_of_scope": 1, "silence": 1}
    assert metrics["intents"]["no"] == {"precision": 1 / 3, "recall": 1 / 2, "f1": 0.4, "support": 2}
    trade_off = {point.pop("rejection"): tuple(point.values()) for point in metrics["rejection_trade_off"]}
    assert [trade_off[threshold] for threshold in (0, 0.5, 0.8)] == [(0, 0.25, 0.5), (0.25, 0.25, 0.5), (0.25, 0.25, 0)]


def test_entities_must_match_the_labels_except_for_case_and_apostrophes():
    expected_entities = (("shop", "Joe’s"), ("size", "large"))
    results = [
        build_result("order", "order", expected_entities, entities=(("size", "LARGE"), ("shop", "joe's"))),
        build_result("order", "order", expected_entities, entities=(("size", "large"),)),
        build_result("order", "order", (), entities=(("size", "small"),)),
        build_result("order", "order", None, entities=(("size", "small"),)),
    ]
    assert [result.is_correct for result in results] == [True, False, False, True]
    metrics = compute_metrics(results)
    assert get_counts(metrics["in_scope_intent_right"]) == (4, 4)
    assert metrics["entities"] == {
        "shop": {"precision": 1, "recall": 0.5, "f1": 2 / 3, "support": 2},
        "size": {"precision": 2 / 3, "recall": 1, "f1": 0.8, "support": 2},
    }


@pytest.mark.parametrize(
    ("label", "predicted_intent", "is_correct"),
    [("faq", "faq/hours", True), ("faq/hours", "faq/hours", True), ("faq/wifi", "faq/hours", False)],
)
def test_retrieval_intent_is_scored_at_the_granularity_of_its_label(label, predicted_intent, is_correct):
    assert build_result(label, predicted_intent).is_correct is is_correct


INTENTS = st.sampled_from(["yes", "no", "faq/hours", FALLBACK_INTENT])
PROBABILITIES = st.floats(0, 1)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.builds(build_result, INTENTS, INTENTS, confidence=PROBABILITIES, scope=PROBABILITIES), min_size=1))
def test_metrics_are_mutually_consistent(results):
    metrics = json.loads(json.dumps(compute_metrics(results), allow_nan=False))
    diagonal = sum(cell["clips"] for cell in metrics["confusion"] if cell["label"] == cell["answer"])
    assert get_counts(metrics["accuracy"]) == (diagonal, sum(row["support"] for row in metrics["intents"].values()))
    assert sum(row["right"]["of"] for row in metrics["reliability"]) == sum(
        result.predicted_intent != FALLBACK_INTENT for result in results
    )
    false_reject_rates = [point["in_scope_rejected"] or 0 for point in metrics["rejection_trade_off"]]
    assert false_reject_rates == sorted(false_reject_rates)
