from dataclasses import replace

import pytest

from rasa_audio_intent.asr.transcriber import Transcript, TranscriptValue
from rasa_audio_intent.classification.answers import AnswerResolver
from rasa_audio_intent.classification.prediction import OUT_OF_SCOPE, IntentPrediction
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.values.finder import ValueFinder
from tests.text.values.bots import build_test_vocabulary

VOCABULARY = build_test_vocabulary(
    {
        "give_value": ["[$50](amount)", "[202-555-0143](phone)", "[62704](zip)", "[10027](zip)"],
        "pay_bill": ["pay [$60](amount) to the power company"],
        "human_agent": ["agent"],
    }
)
AMOUNT_PROMPT, PHONE_PROMPT = (DialogueContext("form", name, (name,)) for name in ("amount", "phone"))
SPELLING_PROMPT = DialogueContext("form", "street", accepts_free_text=True, prompt="Please spell it.")


def resolve_text(text, context, entity_values=(), confidence=1.0, rejection=None, intent="human_agent"):
    finder = ValueFinder(VOCABULARY)
    values = tuple(
        TranscriptValue(value.match.start, value.match.end, value.match.state, value.is_expected, confidence)
        for value in finder.find_values(text, finder.get_expected_formats(context))
    )
    entities = [
        {"entity": name, "value": value, "start": text.index(value), "end": text.index(value) + len(value)}
        for name, value in entity_values
    ]
    prediction = IntentPrediction(((intent, 0.9), ("give_value", 0.1)), text, rejection)
    return AnswerResolver(VOCABULARY).resolve_answer(prediction, Transcript(text, values=values), entities, context)


def list_entities(answer):
    return [(entity["entity"], entity["value"]) for entity in answer.entities]


@pytest.mark.parametrize("rejection", [None, OUT_OF_SCOPE])
def test_bare_value_at_its_prompt_gets_answer_intent_and_entity(rejection):
    answer = resolve_text("it's $92", AMOUNT_PROMPT, rejection=rejection)
    assert (answer.prediction.intent, list_entities(answer)) == ("give_value", [("amount", "$92")])
    assert (answer.value_confidences, answer.state) == ({"amount": 1.0}, "complete")


def test_mapping_selects_intent():
    answer = resolve_text("$92", replace(AMOUNT_PROMPT, required_intents=("pay_bill",)), rejection=OUT_OF_SCOPE)
    assert answer.prediction.intent == "pay_bill"


def test_request_at_prompt_keeps_its_intent():
    assert resolve_text("get me an agent about the $92", AMOUNT_PROMPT).prediction.intent == "human_agent"
    answer = resolve_text("agent", AMOUNT_PROMPT)
    assert (answer.prediction.intent, answer.state) == ("human_agent", "missing")


def test_rejection_stands_without_prompt():
    assert resolve_text("$92", EMPTY_CONTEXT, rejection=OUT_OF_SCOPE).prediction.rejection == OUT_OF_SCOPE


@pytest.mark.parametrize("context", [EMPTY_CONTEXT, AMOUNT_PROMPT])
def test_doubtful_value_is_withheld(context):
    answer = resolve_text("pay $92", context, [("amount", "$92")], confidence=0.1)
    assert (answer.entities, answer.withheld_names, answer.value_confidences) == ([], ["amount"], {"amount": 0.1})


def test_part_of_value_fills_no_slot():
    answer = resolve_text("41555", PHONE_PROMPT, [("phone", "41555"), ("zip", "41555")])
    assert (answer.entities, answer.withheld_names, answer.state) == ([], ["phone"], "incomplete")


def test_doubtful_spelling_withholds_text():
    assert resolve_text("PRINCE", SPELLING_PROMPT).withheld_names == []
    assert resolve_text("PRINCE", SPELLING_PROMPT, confidence=0.1).withheld_names == ["text"]


def test_extracted_answer_that_its_format_rules_out_is_withheld():
    """The transcript has no value, as for "30 pm", which a regex for times matches."""
    text, context = "it is 62704", DialogueContext("form", "zip", ("zip",))
    entity = {"entity": "zip", "value": "62704", "start": 6, "end": 11}
    prediction = IntentPrediction((("give_value", 1.0),), text)
    answer = AnswerResolver(VOCABULARY).resolve_answer(prediction, Transcript(text), [entity], context)
    assert (answer.entities, answer.withheld_names) == ([], ["zip"])
