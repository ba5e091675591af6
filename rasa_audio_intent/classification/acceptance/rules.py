"""Applies the acceptance rules in their order of precedence."""

from rasa_audio_intent.classification.acceptance.confirmation import ConfirmationRule
from rasa_audio_intent.classification.acceptance.example_index import ExampleIndex, MatchWords
from rasa_audio_intent.classification.acceptance.negation import NegationRule
from rasa_audio_intent.classification.acceptance.opposites import OppositeRule
from rasa_audio_intent.classification.prediction import FILLER, OUT_OF_SCOPE, IntentPrediction
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.english.negation import find_negated_request
from rasa_audio_intent.text.english.preamble import is_courtesy, is_filler, is_fragment, remove_preamble
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.spoken_form import Words, to_spoken_words

_MIN_COURTESY_FRACTION = 0.5
# A verbatim example with a lower confidence could be rejected by FallbackClassifier.
_MIN_EXAMPLE_CONFIDENCE = 0.9


class AcceptanceRules:
    """Only the rule for verbatim examples applies to a language other than English."""

    def __init__(self, index: ExampleIndex, match_words: MatchWords, language_code: str) -> None:
        self._index = index
        self._match_words = match_words
        self._language_code = language_code
        self._confirmation_rule = ConfirmationRule(index, match_words)
        self._opposite_rule = OppositeRule(index, match_words)
        self._courtesy_intents = index.find_intents(is_courtesy, _MIN_COURTESY_FRACTION)
        reply_intents = {*self._confirmation_rule.yes_intents, *self._confirmation_rule.no_intents}
        self._negation_rule = NegationRule(match_words, self._opposite_rule, {*reply_intents, *self._courtesy_intents})

    def apply_rules(self, prediction: IntentPrediction, context: DialogueContext) -> IntentPrediction:
        if not (words := to_spoken_words(prediction.text, self._language_code)):
            return prediction
        if example_intents := self._index.get_intents(words):
            prediction = self._resolve_example(prediction, words, example_intents)
        if self._language_code != "en":
            return prediction
        if not example_intents and is_filler(words):
            return prediction.mark_rejected(FILLER)
        if not example_intents and is_fragment(words) and not _may_be_value(prediction, context):
            hypotheses = prediction.transcript.hypotheses if prediction.transcript else ()
            # Another intent than that of the text is an acoustic match: "on" for the command "one".
            if prediction.rejection or prediction.intent == self._match_words(words).prediction.ranking[0][0]:
                has_filler = any(is_filler(hypothesis.words) for hypothesis in hypotheses)
                return prediction.mark_rejected(FILLER if has_filler else OUT_OF_SCOPE)
        request = words if example_intents else remove_preamble(words)
        if request != words and prediction.intent in self._courtesy_intents:
            prediction = prediction.replace_scores(self._match_words(request).prediction)
        if reply_prediction := self._confirmation_rule.apply_rule(prediction, words, context):
            return reply_prediction
        if example_intents or prediction.intent in self._confirmation_rule.no_intents:
            return prediction
        if negation := find_negated_request(request):
            prediction = self._negation_rule.apply_rule(prediction, negation)
        else:
            prediction = self._opposite_rule.apply_rule(prediction, request)
        return prediction

    def _resolve_example(self, prediction: IntentPrediction, words: Words, intents: list[str]) -> IntentPrediction:
        # The language model pulls a short, unclear word toward the examples, so the acoustic scores decide there.
        if (len(words) == 1 or prediction.is_unclear) and (len(intents) == 1 or prediction.intent not in intents):
            return prediction
        if (
            prediction.intent in intents
            and prediction.confidence >= _MIN_EXAMPLE_CONFIDENCE
            and not prediction.rejection
        ):
            return prediction
        if FALLBACK_INTENT in intents:
            return prediction.mark_rejected(OUT_OF_SCOPE)
        ranking = self._match_words(words).prediction.ranking if len(intents) > 1 else ()
        return prediction.assign_intent(next((intent for intent, _ in ranking if intent in intents), intents[0]))


def _may_be_value(prediction: IntentPrediction, context: DialogueContext) -> bool:
    """A spelled "A", "I" or "U", and "oh" for zero, are transcribed as function words."""
    has_value = bool(prediction.transcript and prediction.transcript.values)
    return has_value or context.accepts_free_text or bool(context.expected_entities)
