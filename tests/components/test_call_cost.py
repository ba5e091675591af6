from types import SimpleNamespace

import pytest

from rasa_audio_intent.components import call_cost
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("texts", "durations_seconds", "expected_cores"),
    [
        (["stop", "go"], [0.9, 0.1], 0.025),
        (["stop", "go"], [0.9, 0.3], 0.075),
        (["i would like a large latte"], [0.9, 0.1], 0.05),
        ([], [0.9, 0.1], 0.025),
    ],
)
def test_cost_grows_with_the_warm_parse_time_and_the_example_length(
    monkeypatch, texts, durations_seconds, expected_cores
):
    vocabulary = Vocabulary(tuple(Example(text, "intent") for text in texts))
    monkeypatch.setattr(call_cost, "get_vocabulary", lambda _: vocabulary)
    monkeypatch.setattr(call_cost, "timeit", SimpleNamespace(repeat=lambda *_, **__: durations_seconds))
    assert call_cost.estimate_cores_per_call(None) == pytest.approx(expected_cores)
