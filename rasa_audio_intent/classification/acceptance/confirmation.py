"""Accepts only a clear yes as the bot's intent for yes, and lets every clear yes or no through."""

from collections.abc import Sequence

from rapidfuzz import fuzz

from rasa_audio_intent.classification.acceptance.example_index import ExampleIndex, MatchWords
from rasa_audio_intent.classification.prediction import NEGATED, OUT_OF_SCOPE, IntentPrediction
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.english.preamble import remove_fillers
from rasa_audio_intent.text.english.yes_no import (
    NO_WORDS,
    YES_WORDS,
    has_negation,
    has_objection,
    is_clear_no,
    is_clear_yes,
    is_yes_no_question,
)
from rasa_audio_intent.text.spoken_form import Words, to_spoken_words

# Of an intent's examples, this many must be a clear yes (or no) for the intent to count as one.
_MIN_REPLY_FRACTION = 0.25
# A one-word transcript with this `fuzz.ratio` to an example of yes may be a recognition error: "yet", "guess".
_MIN_MISRECOGNITION_RATIO = 50
_MIN_REQUEST_WORDS = 2
# A confirmation makes a doubtful "yes" more probable, but below this in-scope probability it stays rejected.
_MIN_ACOUSTIC_SUPPORT = 0.1


class ConfirmationRule:
    """The intents for yes and no are identified by their examples, so they can have any name."""

    def __init__(self, index: ExampleIndex, match_words: MatchWords) -> None:
        self._index = index
        self._match_words = match_words
        self.yes_intents = self._filter_by_words(index.find_intents(is_clear_yes, _MIN_REPLY_FRACTION), YES_WORDS)
        self.no_intents = self._filter_by_words(index.find_intents(is_clear_no, _MIN_REPLY_FRACTION), NO_WORDS)

    def apply_rule(
        self, prediction: IntentPrediction, words: Words, context: DialogueContext
    ) -> IntentPrediction | None:
        """Return None if `words` is neither a yes nor a no, and is not predicted as a yes."""
        yes_intents = self._get_yes_intents(context)
        is_confirmation = self._is_confirmation(yes_intents, context)
        is_predicted_yes = prediction.intent in yes_intents
        examples = {example for intent in yes_intents for example in self._index.words_by_intent.get(intent, ())}
        example_intents = self._index.get_intents(words)
        if prediction.is_unclear and not (len(words) == 1 and example_intents):
            return prediction.mark_rejected(OUT_OF_SCOPE) if is_predicted_yes else None
        # The method has compared a single word acoustically with every command, which beats its transcript.
        can_override = is_confirmation or len(words) > 1
        if example_intents and {*yes_intents, *self.no_intents}.isdisjoint(example_intents):
            return prediction.mark_rejected(OUT_OF_SCOPE) if is_predicted_yes and can_override else None
        if not example_intents or not set(example_intents).isdisjoint(yes_intents):
            prompt_words = to_spoken_words(context.prompt, "en")
            if yes_intents and is_clear_yes(words, examples, prompt_words):
                return self._resolve_yes(prediction, words, yes_intents, is_confirmation, context)
        if self.no_intents and (is_clear_no(words) or not set(example_intents).isdisjoint(self.no_intents)):
            is_new_word = not example_intents and is_predicted_yes
            if prediction.intent not in self.no_intents and (can_override or is_new_word):
                return prediction.assign_intent(_select_intent(example_intents or self.no_intents, prediction, context))
            return prediction.mark_rejected(NEGATED) if is_predicted_yes else prediction
        if not is_predicted_yes:
            return None
        if not is_confirmation and _is_misrecognized_yes(words, examples):
            return prediction
        return self._resolve_unclear_yes(prediction, words, yes_intents)

    def _resolve_yes(
        self,
        prediction: IntentPrediction,
        words: Words,
        yes_intents: Sequence[str],
        is_confirmation: bool,
        context: DialogueContext,
    ) -> IntentPrediction:
        if _is_contradicted(prediction):
            return prediction.mark_rejected(OUT_OF_SCOPE) if prediction.intent in yes_intents else prediction
        if prediction.intent in yes_intents:
            return prediction
        if prediction.intent in self.no_intents and (len(words) == 1 or not is_confirmation):
            # The transcript and the acoustic scores disagree, or the reply is a closing: "yeah, that's all".
            return prediction.mark_rejected(OUT_OF_SCOPE) if is_confirmation else prediction
        if (
            len(words) == 1
            and self._index.get_intents(words)
            and prediction.in_scope_probability < _MIN_ACOUSTIC_SUPPORT
        ):
            return prediction
        has_yes_word = not YES_WORDS.isdisjoint(words)
        if (is_confirmation and (has_yes_word or len(words) > 1)) or (has_yes_word and len(words) > 1):
            return prediction.assign_intent(_select_intent(yes_intents, prediction, context))
        return prediction

    def _resolve_unclear_yes(
        self, prediction: IntentPrediction, words: Words, yes_intents: Sequence[str]
    ) -> IntentPrediction:
        """Return the request that follows a yes ("yes, but make it large"), or else a rejection."""
        if has_negation(words):
            return prediction.mark_rejected(NEGATED)
        content_words = remove_fillers(words)
        request = tuple(word for word in content_words if word not in YES_WORDS and word != "but")
        if _MIN_REQUEST_WORDS <= len(request) < len(content_words):
            request_prediction = self._match_words(request).prediction
            if request_prediction.intent not in (*yes_intents, *self.no_intents):
                return prediction.replace_scores(request_prediction)
        return prediction.mark_rejected(OUT_OF_SCOPE)

    def _filter_by_words(self, intents: Sequence[str], reply_words: frozenset[str]) -> list[str]:
        """Exclude an intent such as the direction "right" or the mood "great", which has no explicit yes or no."""
        return [
            intent
            for intent in intents
            if any(not reply_words.isdisjoint(words) for words in self._index.words_by_intent[intent])
        ]

    def _get_yes_intents(self, context: DialogueContext) -> list[str]:
        """A button titled "Yes" makes its intent a yes for one turn, whatever its examples."""
        button_intents = [
            intent
            for button in context.buttons
            for intent in context.expected_intents
            if button.payload.partition("{")[0] == f"/{intent}"
            and intent in self._index.words_by_intent
            and button.title.strip(" .!").lower() in YES_WORDS
        ]
        return [*button_intents, *self.yes_intents]

    def _is_confirmation(self, yes_intents: Sequence[str], context: DialogueContext) -> bool:
        if not set(yes_intents).isdisjoint(context.expected_intents):
            return True
        return not context.expected_entities and not context.accepts_free_text and is_yes_no_question(context.prompt)


def _select_intent(intents: Sequence[str], prediction: IntentPrediction, context: DialogueContext) -> str:
    probabilities = dict(prediction.ranking)
    return max(intents, key=lambda intent: (intent in context.expected_intents, probabilities.get(intent, 0.0)))


def _is_contradicted(prediction: IntentPrediction) -> bool:
    """Whether the decoder prefers an objection, which lost only because the language model favors the examples."""
    if not prediction.transcript or not prediction.transcript.hypotheses:
        return False
    hypotheses = prediction.transcript.hypotheses
    acoustic_best = max(hypotheses, key=lambda hypothesis: hypothesis.decoder_log_prob)
    return acoustic_best.words != hypotheses[0].words and has_objection(acoustic_best.words)


def _is_misrecognized_yes(words: Words, examples: set[Words]) -> bool:
    return (
        len(words) == 1
        and not has_objection(words)
        and any(
            fuzz.ratio(words[0], example[0]) >= _MIN_MISRECOGNITION_RATIO
            for example in examples
            if len(example) == 1 and example[0] in YES_WORDS and example[0] not in words[0][2:]
        )
    )
