"""The distinct spoken forms of a bank's examples, with which the arrays of `method: fused` are aligned."""

from collections.abc import Sequence

from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.spoken_form import Words, to_spoken_words

# An example's spoken words, and its intent.
LabeledSpokenForm = tuple[Words, str]


def index_spoken_forms(examples: Sequence[Example], language_code: str) -> dict[LabeledSpokenForm, int]:
    """Map each distinct, non-empty spoken form of an intent to the index of its first example.

    The stored arrays are aligned with this result, which is computed again at load time, so it must not change.
    """
    first_indices: dict[LabeledSpokenForm, int] = {}
    for index, example in enumerate(examples):
        if words := to_spoken_words(example.text, language_code):
            first_indices.setdefault((words, example.intent), index)
    return first_indices
