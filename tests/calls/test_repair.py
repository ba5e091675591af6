"""Repetition, "hold on", holding phrases and apologies."""

import asyncio
from itertools import pairwise

import pytest

from rasa_audio_intent.calls.repair import RepairRequest, find_repair_request, list_bot_repairs
from rasa_audio_intent.text.examples import Example
from tests.calls.scripted_call import SENTENCE_SECONDS, BotStep, ScriptedCall, run_in_virtual_time

REPEAT, HOLD = RepairRequest.REPEAT, RepairRequest.HOLD


@pytest.mark.parametrize(
    ("text", "expected_request"),
    [
        ("Say that again.", REPEAT),
        ("Sorry, um, could you please repeat the question?", REPEAT),
        ("I didn't catch that, can you say it one more time?", REPEAT),
        ("Pardon?", REPEAT),
        ("Hold on.", HOLD),
        ("Hang on a second, let me check.", HOLD),
        ("Just one moment, please.", HOLD),
        ("repeat my last order", None),
        ("don't say that again", None),
        ("wait, cancel that", None),
        ("put a hold on my card", None),
        ("what is my balance", None),
        ("uh huh", None),
        ("yes", None),
        ("/repeat", None),
    ],
)
def test_only_a_whole_utterance_is_a_repair_request(text, expected_request):
    assert find_repair_request(text) == expected_request


def test_duration_is_a_value_where_one_is_expected():
    assert find_repair_request("two minutes", is_value_expected=True) is None


def test_bot_has_its_own_intent_by_name_or_by_examples():
    denials = [Example(text, "deny") for text in ("no", "nope", "wrong", "wait")]
    assert list_bot_repairs(["deny", "repeat_order"], denials) == set()
    assert list_bot_repairs(["hold_on"], []) == {HOLD}
    assert list_bot_repairs(["clarify"], [Example("come again", "clarify"), Example("louder", "clarify")]) == {REPEAT}


@run_in_virtual_time
async def test_repetition_replays_the_last_turn_without_the_bot():
    call = ScriptedCall(BotStep(("Hello.",)), BotStep(("It is late.", "Anything else?")))
    for text, intent in (("what time is it", "time"), ("say that again", "affirm"), ("pardon", "affirm")):
        await asyncio.sleep(3)
        await call.say_text(text, intent)
    await asyncio.sleep(3)
    assert [sentence for sentence in call.played if sentence != "clear"] == [
        "Hello.",
        *3 * ["It is late.", "Anything else?"],
    ]
    assert call.intents == ["call_started", "time"]


@run_in_virtual_time
async def test_bot_with_its_own_intent_gets_the_request():
    call = ScriptedCall(BotStep(("Hello.",)), bot_repairs={REPEAT})
    await asyncio.sleep(2)
    await call.say_text("say that again", "clarify")
    assert call.intents == ["call_started", "clarify"]


@run_in_virtual_time
async def test_hold_on_extends_the_silence_timeout_until_the_next_answer():
    call = ScriptedCall()
    await call.say_text("hold on")
    await asyncio.sleep(55)
    assert (call.intents, call.played) == (["call_started"], ["Sure, take your time."])
    await call.say_text("here it is", "inform")
    await asyncio.sleep(11)
    assert call.intents[1:] == ["inform", "caller_silent"]


@run_in_virtual_time
async def test_slow_action_is_never_silent_for_three_seconds_and_a_fast_one_gets_no_phrase():
    call = ScriptedCall(BotStep(("Hello.",), delay_seconds=1), BotStep(("Done.",), delay_seconds=20))
    await asyncio.sleep(2)
    await call.press_keys("1")
    await asyncio.sleep(21)
    assert (call.played[:2], call.played[-1]) == (["Hello.", "One moment, please."], "Done.")
    assert max(later - earlier for (earlier, _), (later, _) in pairwise(call.playback_log)) < SENTENCE_SECONDS + 3


@pytest.mark.parametrize(
    ("settings", "expected_sentences"),
    [
        ({}, ["Sorry, something went wrong on my side."]),
        ({"apology_phrase": "Oops."}, ["Oops."]),
        ({"apology_phrase": ""}, []),
    ],
)
@run_in_virtual_time
async def test_failed_turn_gets_an_apology(settings, expected_sentences):
    call = ScriptedCall(BotStep(), BotStep(error=OSError("The store is down.")), **settings)
    await call.press_keys("12", interval_seconds=2)
    assert call.played == expected_sentences
    assert [turn.outcome for turn in call.turns] == ["handled", "failed", "handled"]
