from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.evaluation.held_out import split_examples
from rasa_audio_intent.text.examples import Example

NORMALIZED_TEXTS = {
    "hi": "hi",
    "Hi!": "hi",
    "hi 👋": "hi",
    "bye": "bye",
    "good day": "day",
    "Good-day": "day",
    "👋": None,
}
EXAMPLES = st.lists(st.builds(Example, st.sampled_from(list(NORMALIZED_TEXTS)), st.sampled_from("abc")))


def get_example_keys(examples):
    return {(example.intent, NORMALIZED_TEXTS[example.text]) for example in examples if NORMALIZED_TEXTS[example.text]}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(EXAMPLES)
def test_split_is_disjoint_and_every_intent_keeps_a_training_example(examples):
    training_keys, test_keys = map(get_example_keys, split_examples(examples))
    assert not training_keys & test_keys
    assert training_keys | test_keys == get_example_keys(examples)
    for intent in "abc":
        counts = [
            sum(name == intent for name, _ in keys) for keys in (get_example_keys(examples), training_keys, test_keys)
        ]
        assert (counts[1] > 0, counts[2] > 0) == (counts[0] > 0, counts[0] > 1)
