from pathlib import Path

import pytest

from benchmarks.accuracy import summarize_scores
from benchmarks.scoring import is_same_value, score_parse
from rasa_audio_intent.training.manifest import Recording


def build_parse(intent, confidence, text="", **entities):
    return {
        "text": text,
        "intent": {"name": intent, "confidence": confidence},
        "entities": [{"entity": name, "value": value} for name, value in entities.items()],
    }


def test_confident_clip_with_a_wrong_value_counts_as_wrong():
    recording = Recording(Path("order.wav"), "order", entities=(("size", "large"),))
    parses = [
        build_parse("order", 1.0, size="Large"),
        build_parse("order", 1.0, size="small"),
        build_parse("order", 0.5, size="large"),
        build_parse("nlu_fallback", 1.0),
    ]
    scores = [score_parse(recording, {}, parse, 10) for parse in parses]
    assert summarize_scores(scores) == ["4", "50.0", "25.0", "50.0", "50.0", "10"]


@pytest.mark.parametrize(("text", "is_correct"), [("pay $7.", True), ("pay $7.05", False), ("pay $75", False)])
def test_written_form_must_be_a_whole_value(text, is_correct):
    score = score_parse(Recording(Path("pay.wav"), "pay"), {"written": "$7"}, build_parse("pay", 1.0, text), 0)
    assert score.is_correct == is_correct


@pytest.mark.parametrize(
    ("expected", "actual", "is_same"),
    [("415-555-0122", "4155550122", True), ("4 pm", "4:00 PM", True), ("$7.05", "$705", False), ("A1", "A11", False)],
)
def test_slot_values_are_compared_without_separators(expected, actual, is_same):
    assert is_same_value(expected, actual) == is_same
