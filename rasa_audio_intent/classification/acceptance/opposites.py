"""Keeps a request from being classified as its opposite: "unlock my card" is never `lock_card`."""

from collections import Counter

from rasa_audio_intent.classification.acceptance.example_index import ExampleIndex, MatchWords
from rasa_audio_intent.classification.prediction import NEGATED, OUT_OF_SCOPE, IntentPrediction
from rasa_audio_intent.text.english.directions import (
    OFF,
    Direction,
    find_directions,
    is_cancellation,
    remove_direction_words,
)
from rasa_audio_intent.text.spoken_form import Words

# An intent has a direction if this fraction of its examples do, and `_DOMINANCE_RATIO` times more than the opposite.
_MIN_DIRECTED_FRACTION = 0.25
_DOMINANCE_RATIO = 4
# Opposite intents share their topic, so an utterance is almost as similar to the examples of both.
_MAX_SIMILARITY_GAP = 0.2
_MIN_SIMILARITY = 0.4
# The share that the better of two opposite intents needs if the utterance has no direction.
_MIN_UNDIRECTED_SHARE = 0.75


class OppositeRule:
    def __init__(self, index: ExampleIndex, match_words: MatchWords) -> None:
        self._match_words = match_words
        self._direction_counts: dict[str, Counter[Direction]] = {}
        self._dominant_directions: dict[str, set[Direction]] = {}
        for intent, examples in index.words_by_intent.items():
            counts = Counter(direction for words in examples for direction in find_directions(words))
            self._direction_counts[intent] = counts
            self._dominant_directions[intent] = {
                direction
                for direction, count in counts.items()
                if count > _DOMINANCE_RATIO * counts[direction.opposite]
                and (direction.is_morphological or count >= _MIN_DIRECTED_FRACTION * len(examples))
            }

    def has_direction(self, intent: str, direction: Direction) -> bool:
        return direction in self._dominant_directions.get(intent, ())

    def apply_rule(self, prediction: IntentPrediction, words: Words) -> IntentPrediction:
        if prediction.rejection:
            return prediction
        intent, directions = prediction.intent, find_directions(words)
        conflicts = {direction for direction in directions if self.has_direction(intent, direction.opposite)}
        if is_cancellation(words) and not self._direction_counts.get(intent, Counter())[OFF]:
            conflicts.add(OFF)
        if conflicts:
            opposite_intent = self.find_opposite_intent(words, intent, conflicts)
            return prediction.assign_intent(opposite_intent) if opposite_intent else prediction.mark_rejected(NEGATED)
        return self._resolve_close_opposites(prediction, directions)

    def find_opposite_intent(self, words: Words, intent: str, directions: set[Direction]) -> str | None:
        """Return the most probable intent that has the topic of `intent`, and examples with one of `directions`."""
        reversed_directions = [direction for direction in directions if self.has_direction(intent, direction.opposite)]
        match = self._match_words(words)
        for candidate, _ in match.prediction.ranking[:2]:
            is_opposite = any(self.has_direction(candidate, direction) for direction in reversed_directions)
            if is_opposite and match.get_similarity(candidate) >= _MIN_SIMILARITY:
                return candidate
        # The verb alone makes "cancel my table" similar to "cancel my newsletter", so only the topic is compared.
        topic_match = self._match_words(remove_direction_words(words))
        min_similarity = max(topic_match.get_similarity(intent) - _MAX_SIMILARITY_GAP, _MIN_SIMILARITY)
        for candidate, _ in topic_match.prediction.ranking:
            is_accepted = any(self._accepts_direction(candidate, direction) for direction in directions)
            if is_accepted and topic_match.get_similarity(candidate) >= min_similarity:
                return candidate
        return None

    def _accepts_direction(self, intent: str, direction: Direction) -> bool:
        has_examples = direction in self._direction_counts.get(intent, ())
        return has_examples and not self.has_direction(intent, direction.opposite)

    def _resolve_close_opposites(
        self, prediction: IntentPrediction, directions: frozenset[Direction]
    ) -> IntentPrediction:
        if len(prediction.ranking) < 2:
            return prediction
        (intent, probability), (runner_up, runner_up_probability) = prediction.ranking[:2]
        separating_directions = {
            direction
            for direction in self._dominant_directions.get(intent, ())
            if self.has_direction(runner_up, direction.opposite)
        }
        if not separating_directions or probability >= _MIN_UNDIRECTED_SHARE * (probability + runner_up_probability):
            return prediction
        is_supported = not separating_directions.isdisjoint(directions)
        return prediction.assign_intent(intent) if is_supported else prediction.mark_rejected(OUT_OF_SCOPE)
