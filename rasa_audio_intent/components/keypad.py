"""Parses a keypad entry as the answer to the bot's question, by the same rules as a spoken value."""

from rasa.core.processor import MessageProcessor

from rasa_audio_intent.asr.transcriber import Transcript, TranscriptValue
from rasa_audio_intent.classification.answers import AnswerResolver
from rasa_audio_intent.classification.prediction import OUT_OF_SCOPE, IntentPrediction
from rasa_audio_intent.components.agent import Parse, parse_text
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.values.base import ValueFormat, ValueState
from rasa_audio_intent.text.values.finder import ValueFinder
from rasa_audio_intent.text.values.keyed import is_digit_format, read_keyed_value
from rasa_audio_intent.text.vocabulary import Vocabulary


class KeypadParser:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._finder = ValueFinder(vocabulary)
        self._resolver = AnswerResolver(vocabulary)

    def get_formats(self, context: DialogueContext) -> list[ValueFormat]:
        return list(filter(is_digit_format, self._finder.get_expected_formats(context)))

    def parse_entry(
        self, processor: MessageProcessor, digits: str, context: DialogueContext, is_complete: bool
    ) -> Parse:
        """Return a parse whose text is `digits`. Call it in a thread that is not running an event loop."""
        value = read_keyed_value(digits, self.get_formats(context))
        if not (is_complete and digits and (value is None or value.state.is_valid)):
            return _build_parse(digits, FALLBACK_INTENT, [], is_withheld=True)
        # The extractors know a value in the form of the bot's examples: 312-555-0172, $250.
        written_form = value.written_form if value else digits
        typed_parse = parse_text(processor, written_form)
        if not context.requested_slot:
            return {**typed_parse, "keypad": {"withheld": False}}
        transcript = Transcript(
            written_form, values=(TranscriptValue(0, len(written_form), ValueState.COMPLETE, True, 1.0),)
        )
        entities = [entity for entity in typed_parse["entities"] if entity["entity"] in context.expected_entities]
        answer = self._resolver.resolve_answer(IntentPrediction(rejection=OUT_OF_SCOPE), transcript, entities, context)
        intent = answer.prediction.intent
        # A form takes its answer under any intent, and a classifier's guess for bare digits could start an action.
        if answer.prediction.rejection and not context.active_form:
            intent = typed_parse["intent"]["name"]
        return _build_parse(digits, intent, [{**entity, "start": 0, "end": len(digits)} for entity in answer.entities])


def is_entry_withheld(parse: Parse) -> bool:
    return parse.get("keypad", {}).get("withheld", False)


def _build_parse(digits: str, intent_name: str, entities: list[dict], is_withheld: bool = False) -> Parse:
    intent = {"name": intent_name, "confidence": 1.0}
    return {
        "text": digits,
        "intent": intent,
        "intent_ranking": [dict(intent)],
        "entities": entities,
        "keypad": {"withheld": is_withheld},
    }
