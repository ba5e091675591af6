"""Applies the dialogue context and the values' confidences to a prediction and to the extracted entities."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rasa_audio_intent.asr.transcriber import Transcript, TranscriptValue
from rasa_audio_intent.classification.prediction import OUT_OF_SCOPE, IntentPrediction
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.values.base import ValueState
from rasa_audio_intent.text.values.finder import ValueFinder
from rasa_audio_intent.text.values.lexer import split_lexemes
from rasa_audio_intent.text.vocabulary import Vocabulary

ExtractedEntity = dict[str, Any]  # in Rasa's format: `entity`, `value`, `start` and `end`

EXTRACTOR_NAME = "AudioIntentClassifier"
MISSING_ANSWER = "missing"
WITHHELD_TEXT = "text"  # among the withheld names, it stands for the answer to a `from_text` slot
_CONVENTIONAL_ANSWER_INTENT = "inform"
# Words that add no request to a value: "yes, it's the savings one please".
_CARRIER_WORDS = frozenset(
    [
        "a",
        "about",
        "an",
        "and",
        "at",
        "be",
        "for",
        "is",
        "it",
        "it's",
        "its",
        "just",
        "like",
        "my",
        "oh",
        "ok",
        "okay",
        "on",
        "one",
        "please",
        "so",
        "sure",
        "that",
        "that's",
        "the",
        "well",
        "will",
        "would",
        "yeah",
        "yes",
    ]
)


@dataclass(frozen=True)
class ResolvedAnswer:
    prediction: IntentPrediction
    entities: list[ExtractedEntity]
    value_confidences: dict[str, float]  # by entity name; a `from_text` answer is listed under its slot
    withheld_names: list[str]
    state: str | None  # a `ValueState` or `MISSING_ANSWER`; None if no value was asked for


class AnswerResolver:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._finder = ValueFinder(vocabulary)
        self._intents = {example.intent for example in vocabulary.examples} - {FALLBACK_INTENT}
        # By entity name and intent: the sum of the fractions of the examples' text that the entity covers.
        self._coverages: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for example in vocabulary.examples:
            for entity in example.entities:
                self._coverages[entity.name][example.intent] += ((entity.end - entity.start) / len(example.text)) ** 2

    def resolve_answer(
        self,
        prediction: IntentPrediction,
        transcript: Transcript,
        entities: Sequence[ExtractedEntity],
        context: DialogueContext,
    ) -> ResolvedAnswer:
        """`entities` are those that the pipeline's extractors found in the text of `transcript`."""
        expected_values = [value for value in transcript.values if value.is_expected]
        answer = max(reversed(expected_values), key=lambda value: value.state.is_valid, default=None)
        entities, confidences, unreliable_names = self._check_entities(entities, transcript, context)
        if answer and (name := self._get_answer_name(context)):
            confidences[name] = answer.confidence
            if not answer.is_reliable:
                unreliable_names.update([name] if name in context.expected_entities else [])
                unreliable_names.update([WITHHELD_TEXT] if context.accepts_free_text else [])
            elif name in context.expected_entities and all(entity["entity"] != name for entity in entities):
                entities += self._build_entities(name, answer, transcript.text)
        # Another value of the same entity is no substitute: it may be the one that the caller corrected.
        entities = [entity for entity in entities if entity["entity"] not in unreliable_names]

        answer_entities = [entity for entity in entities if entity["entity"] in context.expected_entities]
        spans = [(value.start, value.end) for value in expected_values]
        spans += [(entity["start"], entity["end"]) for entity in answer_entities if "start" in entity]
        is_bare = bool(spans) and _is_bare(transcript.text, spans)
        if prediction.rejection == OUT_OF_SCOPE:
            is_answer = is_bare or bool(answer_entities) or (answer is not None and answer.is_reliable)
        else:
            # A word such as "stop" may match a name's regex. Dictated symbols are never a request.
            is_request = not expected_values and prediction.intent in context.excluded_intents
            is_answer = is_bare and not prediction.rejection and not is_request
        if is_answer:
            prediction = self._assign_answer_intent(prediction, context)
        state = _get_answer_state(answer, bool(answer_entities), context)
        return ResolvedAnswer(prediction, entities, confidences, sorted(unreliable_names), state)

    def _check_entities(
        self, entities: Sequence[ExtractedEntity], transcript: Transcript, context: DialogueContext
    ) -> tuple[list[ExtractedEntity], dict[str, float], set[str]]:
        """Return the entities that fit their format, their confidences, and the names that have a doubtful value."""
        valid_entities, confidences, unreliable_names, invalid_names = [], dict[str, float](), set(), set()
        for entity in entities:
            name = entity["entity"]
            if name in self._finder.formats_by_entity and "start" in entity:
                values = [value for value in transcript.values if _is_overlapping(entity, value)]
                # Five digits of the requested phone number are not a zip code.
                if name not in context.expected_entities and any(value.is_expected for value in values):
                    continue
                if not self._finder.is_valid(name, transcript.text[entity["start"] : entity["end"]]):
                    invalid_names.add(name)
                    continue
                # A regex may match what the format rules out, such as the time "30 pm".
                has_digits = any(map(str.isdecimal, transcript.text[entity["start"] : entity["end"]]))
                if name in context.expected_entities and has_digits and not values:
                    unreliable_names.add(name)
                for value in values:
                    confidences[name] = min(confidences.get(name, 1.0), value.confidence)
                    unreliable_names.update([] if value.is_reliable else [name])
            valid_entities.append(entity)
        invalid_names -= {*context.expected_entities, *(entity["entity"] for entity in valid_entities)}
        return valid_entities, confidences, unreliable_names | invalid_names

    def _get_answer_name(self, context: DialogueContext) -> str | None:
        names = (name for name in context.expected_entities if name in self._finder.formats_by_entity)
        return next(names, context.requested_slot if context.accepts_free_text else None)

    def _build_entities(self, name: str, value: TranscriptValue, text: str) -> list[ExtractedEntity]:
        """Return the entity that a trained extractor missed, as it may for a value that stands alone."""
        written_form = text[value.start : value.end]
        entity = {
            "entity": name,
            "value": written_form,
            "start": value.start,
            "end": value.end,
            "extractor": EXTRACTOR_NAME,
        }
        # A Duckling entity has no examples, and only Duckling can compute its value.
        return [entity] if name in self._coverages and self._finder.is_valid(name, written_form) else []

    def _assign_answer_intent(self, prediction: IntentPrediction, context: DialogueContext) -> IntentPrediction:
        """Select the intent under which the slot is filled, and whose examples are most often just such a value."""
        allowed_intents = [
            intent
            for intent in context.required_intents or sorted(self._intents)
            if intent not in context.excluded_intents
        ]
        coverages = {
            intent: sum(self._coverages.get(name, {}).get(intent, 0.0) for name in context.expected_entities)
            for intent in allowed_intents
        }
        intent = max(
            allowed_intents, key=lambda intent: (coverages[intent], intent == _CONVENTIONAL_ANSWER_INTENT), default=""
        )
        if not intent or not (context.required_intents or coverages[intent] or intent == _CONVENTIONAL_ANSWER_INTENT):
            # Any other intent could start an action, so a rejection stands, and so does a prediction.
            return prediction
        ranking = ((intent, 1.0), *((other, 0.0) for other, _ in prediction.ranking if other != intent))
        return replace(prediction, ranking=ranking, rejection=None, in_scope_probability=1.0)


def _get_answer_state(answer: TranscriptValue | None, has_answer_entity: bool, context: DialogueContext) -> str | None:
    if answer:
        return answer.state.value
    if has_answer_entity:
        return ValueState.COMPLETE.value
    return MISSING_ANSWER if context.expected_entities else None


def _is_overlapping(entity: ExtractedEntity, value: TranscriptValue) -> bool:
    return bool(entity["start"] < value.end and value.start < entity["end"])


def _is_bare(text: str, spans: Sequence[tuple[int, int]]) -> bool:
    return all(
        lexeme.text in _CARRIER_WORDS or any(start <= lexeme.start < end for start, end in spans)
        for lexeme in split_lexemes(text)
    )
