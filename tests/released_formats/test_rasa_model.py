"""A Rasa model that release 0.1.0 trained, with its `vocabulary.json` and its JSON report."""

import json
from pathlib import Path

from rasa_audio_intent.cli import main
from rasa_audio_intent.text.vocabulary import Vocabulary

# These depend on timing or on the exact confidences, so only their presence is checked.
UNSTABLE_REPORT_KEYS = {
    "latency_ms",
    "milliseconds",
    "confidence",
    "scope",
    "nearest",
    "reliability",
    "rejection_trade_off",
}


def assert_report_contains(actual, released, path="report"):
    """Compare recursively. `actual` may have keys that `released` lacks."""
    if isinstance(released, dict):
        assert released.keys() <= actual.keys(), path
        for key in released.keys() - UNSTABLE_REPORT_KEYS:
            assert_report_contains(actual[key], released[key], f"{path}.{key}")
    elif isinstance(released, list):
        for index, (actual_item, released_item) in enumerate(zip(actual, released, strict=True)):
            assert_report_contains(actual_item, released_item, f"{path}[{index}]")
    elif isinstance(released, float):
        assert abs(actual - released) < 1e-6, path
    else:
        assert actual == released, path


def test_vocabulary_loads_examples_entities_synonyms_and_lookups():
    vocabulary = Vocabulary.from_json(json.loads(Path("vocabulary.json").read_bytes())["vocabulary"])
    assert [example.intent for example in vocabulary.examples] == ["affirm", "deny", "order", "order"]
    entity_values = [
        (entity.name, example.text[entity.start : entity.end])
        for example in vocabulary.examples
        for entity in example.entities
    ]
    assert entity_values == [("size", "large"), ("size", "small")]
    assert vocabulary.synonyms == (("big", "large"),)
    assert vocabulary.lookups == (("size", "medium"),)


def test_evaluating_released_model_reproduces_released_report():
    """Rasa loads both components by their stored class paths, and `AudioTranscriber` reads `vocabulary.json`."""
    assert main(["evaluate", "model.tar.gz", "manifest.csv", "--out", "results"]) == 0
    actual, released = (json.loads(Path(name, "audio_report.json").read_bytes()) for name in ("results", "."))
    assert_report_contains(actual, released)
