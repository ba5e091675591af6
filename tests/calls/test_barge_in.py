"""Whether speech during the bot's reply is a turn."""

import pytest

from rasa_audio_intent.calls.barge_in import BACKCHANNEL, EARLY_AFFIRMATION, get_ignore_reason
from rasa_audio_intent.calls.playback import PlaybackPosition
from rasa_audio_intent.text.dialogue_context import DialogueContext
from tests.calls.parses import CONFIRMATION, FALLBACK, build_question, build_result

BEFORE_QUESTION = PlaybackPosition("", "", 1, is_question_played=False, is_reply_played=False)
AFTER_QUESTION = PlaybackPosition("", "", 3, is_question_played=True, is_reply_played=False)
AT_END = PlaybackPosition("", "", 5, is_question_played=True, is_reply_played=True)


def list_reasons(result, context=CONFIRMATION):
    positions = (BEFORE_QUESTION, AFTER_QUESTION, AT_END, None)
    return [get_ignore_reason(result.parse, context, position) for position in positions]


@pytest.mark.parametrize("intent", ["agree", "goodbye", FALLBACK])
@pytest.mark.parametrize(
    "text", ["Mm-hmm", "uh-huh", "mhm", "Okay", "OK", "right", "um", "oh I see", "Hey", "hey I see"]
)
def test_backchannel_is_turn_only_after_reply(text, intent):
    assert list_reasons(build_result(text, intent)) == [BACKCHANNEL, BACKCHANNEL, None, None]


@pytest.mark.parametrize(
    "result",
    [
        build_result("yes", "agree"),
        build_result("yeah go ahead please", FALLBACK),
        build_result("okay thank you", "agree"),
        build_result("let it rip", "affirm"),
        build_result("let it rip", "agree", example="go ahead"),
    ],
)
def test_affirmation_is_turn_only_after_question(result):
    assert list_reasons(result) == [EARLY_AFFIRMATION, None, None, None]


@pytest.mark.parametrize(
    "result",
    [
        build_result("no", "refuse"),
        build_result("uh-uh", "refuse"),
        build_result("no", FALLBACK),
        build_result("wait", FALLBACK),
        build_result("no thanks", "refuse", example="thanks"),
        build_result("okay but make it sixty", "inform"),
        build_result("operator", "human"),
        build_result("is it going to rain", FALLBACK),
    ],
)
def test_objection_and_request_always_interrupt(result):
    assert list_reasons(result) == [None] * 4


@pytest.mark.parametrize("result", [build_result("Emma", FALLBACK), build_result("bye", "goodbye", 0.4)])
def test_short_speech_that_is_not_understood_is_backchannel(result):
    assert list_reasons(result)[0] == BACKCHANNEL


def test_requested_value_is_no_backchannel():
    side_question = build_question("side")
    assert list_reasons(build_result("left", FALLBACK, entity=("side", "left")), side_question) == [None] * 4
    right = build_result("right", entity=("side", "right"))
    assert list_reasons(right, side_question) == [EARLY_AFFIRMATION, None, None, None]
    assert list_reasons(build_result("Emma", FALLBACK), DialogueContext(accepts_free_text=True)) == [None] * 4
