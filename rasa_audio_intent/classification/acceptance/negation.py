"""Rejects a negated request, unless it is itself one of the bot's intents or comes with another request."""

from dataclasses import replace

from rasa_audio_intent.classification.acceptance.example_index import MatchWords
from rasa_audio_intent.classification.acceptance.opposites import OppositeRule
from rasa_audio_intent.classification.prediction import NEGATED, IntentPrediction
from rasa_audio_intent.text.english.directions import OFF, ON
from rasa_audio_intent.text.english.negation import NegatedRequest, find_negated_request, is_request
from rasa_audio_intent.text.spoken_form import Words

_MIN_REMAINDER_WORDS = 2
# Part of an utterance is weaker evidence than all of it, so it needs more than the option `rejection`.
_MIN_REMAINDER_IN_SCOPE_PROBABILITY = 0.8


class NegationRule:
    def __init__(self, match_words: MatchWords, opposite_rule: OppositeRule, reply_intents: set[str]) -> None:
        """`reply_intents` are those for yes, no and courtesies, none of which is a request."""
        self._match_words = match_words
        self._opposite_rule = opposite_rule
        self._reply_intents = reply_intents

    def apply_rule(self, prediction: IntentPrediction, negation: NegatedRequest) -> IntentPrediction:
        scope_intent = None
        if not negation.is_anaphoric:
            scope_match = self._match_words(negation.scope)
            nearest_words, _ = scope_match.nearest_examples.get(prediction.intent, ((), 0.0))
            if find_negated_request(nearest_words):
                # The bot lists such a negation as an example: "I don't want to talk to a robot".
                return prediction
            if not scope_match.prediction.rejection:
                scope_intent = scope_match.prediction.intent
        if remainder_prediction := self._classify_remainder(negation, scope_intent):
            negated_words = frozenset(negation.scope) - {*negation.preceding_words, *negation.following_words}
            return replace(prediction.replace_scores(remainder_prediction), negated_words=negated_words)
        if negation.is_opt_out and not negation.is_anaphoric and not prediction.rejection:
            topic_intent = scope_match.prediction.ranking[0][0]
            if self._opposite_rule.has_direction(topic_intent, ON):
                if self._opposite_rule.has_direction(prediction.intent, OFF):
                    return prediction
                topic_intent = self._opposite_rule.find_opposite_intent(negation.scope, topic_intent, {OFF}) or ""
            if self._opposite_rule.has_direction(topic_intent, OFF):
                return prediction.assign_intent(topic_intent)
        return prediction.mark_rejected(NEGATED)

    def _classify_remainder(self, negation: NegatedRequest, scope_intent: str | None) -> IntentPrediction | None:
        """Return the request beside the negation, as in "don't lock my card, just show my balance"."""
        for words in (negation.following_words, negation.preceding_words):
            if len(words) < _MIN_REMAINDER_WORDS or find_negated_request(words):
                continue
            prediction = self._opposite_rule.apply_rule(self._match_words(words).prediction, words)
            if (
                not prediction.rejection
                and prediction.in_scope_probability >= _MIN_REMAINDER_IN_SCOPE_PROBABILITY
                and prediction.intent not in self._reply_intents
                and self._is_separate_request(words, prediction.intent, negation, scope_intent)
            ):
                return prediction
        return None

    def _is_separate_request(
        self, words: Words, intent: str, negation: NegatedRequest, scope_intent: str | None
    ) -> bool:
        is_following = words is negation.following_words
        if negation.is_anaphoric and not is_following:
            # "Cancel it, I don't need it" gives a reason. "Send it, no, don't" retracts.
            return negation.is_opt_out and self._opposite_rule.has_direction(intent, OFF)
        if intent == scope_intent:
            # "I don't want a latte, I want a mocha" corrects a value.
            return is_request(words) and (negation.is_opt_out or (is_following and negation.has_nominal_scope))
        # A statement only explains a negation of one of the bot's intents: "I found my card, don't lock it".
        return is_request(words) or (scope_intent is None and not is_following)
