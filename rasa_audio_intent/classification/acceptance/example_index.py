"""The bot's examples as spoken words, and the classification of part of an utterance."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rasa_audio_intent.classification.prediction import IntentPrediction
from rasa_audio_intent.text.examples import FALLBACK_INTENT, Example
from rasa_audio_intent.text.spoken_form import Words, to_spoken_words


@dataclass(frozen=True)
class TextMatch:
    """The method's result for a text, before any rule."""

    prediction: IntentPrediction
    nearest_examples: dict[str, tuple[Words, float]]  # by intent: the most similar example, and its similarity

    def get_similarity(self, intent: str) -> float:
        return self.nearest_examples.get(intent, ((), -1.0))[1]


MatchWords = Callable[[Words], TextMatch]


class ExampleIndex:
    def __init__(self, examples: Sequence[Example], language_code: str) -> None:
        self.example_words = [to_spoken_words(example.text, language_code) for example in examples]
        self.words_by_intent: dict[str, list[Words]] = defaultdict(list)
        self._intents_by_words: dict[Words, list[str]] = defaultdict(list)
        for words, intent in dict.fromkeys(zip(self.example_words, (example.intent for example in examples))):
            if words:
                self._intents_by_words[words].append(intent)
                if intent != FALLBACK_INTENT:
                    self.words_by_intent[intent].append(words)

    def get_intents(self, words: Words) -> list[str]:
        """Return the intents that have an example equal to `words`."""
        return self._intents_by_words.get(words, [])

    def list_shared_examples(self) -> list[tuple[Words, list[str]]]:
        return [(words, intents) for words, intents in self._intents_by_words.items() if len(intents) > 1]

    def find_intents(self, predicate: Callable[[Words], bool], min_fraction: float) -> list[str]:
        """Return the intents of which at least `min_fraction` of the examples satisfy `predicate`, highest first."""
        fractions = {
            intent: sum(map(predicate, examples)) / len(examples) for intent, examples in self.words_by_intent.items()
        }
        return sorted(
            (intent for intent in fractions if fractions[intent] >= min_fraction), key=lambda intent: -fractions[intent]
        )
