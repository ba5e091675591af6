import pytest

from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from tests.capture.turns import build_rejected_turn, build_turn

SIZE_QUESTION = DialogueContext("form", "size", expected_entities=("size",), prompt="What size?")
NAME_QUESTION = DialogueContext("form", "name", accepts_free_text=True, prompt="What name?")
OPEN_QUESTION = DialogueContext(prompt="Shall I send it?")


@pytest.mark.parametrize(
    ("turn", "expected_doubts"),
    [
        (build_turn(), []),
        (build_turn(ranking=[("order", 0.55), ("cancel", 0.45)]), ["low_margin"]),
        (build_turn(audio={"value_confidence": {"size": 0.3}}), ["low_margin"]),
        (build_turn(audio={"withheld": ["size"]}), ["withheld"]),
        (build_turn("", [("nlu_fallback", 1.0)], audio={"rejection": "no_speech"}), ["no_speech"]),
        (build_rejected_turn(), ["rejected"]),
        (build_rejected_turn("say that again", is_repair=True), []),
        (build_rejected_turn(context=SIZE_QUESTION, next_context=SIZE_QUESTION), ["rejected", "asked_again"]),
        (build_rejected_turn(context=SIZE_QUESTION, next_context=EMPTY_CONTEXT), ["rejected"]),
        (build_rejected_turn(context=NAME_QUESTION, next_context=EMPTY_CONTEXT), []),
        (build_turn(entities={"size": "small"}, context=SIZE_QUESTION, next_context=NAME_QUESTION), []),
        (build_turn(entities={"size": "huge"}, context=SIZE_QUESTION, next_context=SIZE_QUESTION), ["asked_again"]),
        (build_turn(context=OPEN_QUESTION, next_context=OPEN_QUESTION), ["asked_again"]),
        (build_turn(next_context=EMPTY_CONTEXT), []),
    ],
)
def test_doubts_reflect_parse_and_next_question(turn, expected_doubts):
    assert turn.list_doubts() == expected_doubts
