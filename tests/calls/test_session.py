"""No turn or reply is lost; transfers; sensitive answers."""

import asyncio
import random

import pytest

from rasa_audio_intent.text.dialogue_context import DialogueContext
from tests.calls.scripted_call import BotStep, ScriptedCall, run_in_virtual_time


@run_in_virtual_time
async def test_slow_action_and_later_keys_reach_the_bot_after_a_hang_up():
    call = ScriptedCall(BotStep(), BotStep(delay_seconds=40))
    await call.press_keys(keys := "1234567890123456", interval_seconds=0.01)
    await call.hang_up()
    assert ("".join(call.texts), call.intents[-1]) == (keys, "call_ended")


@pytest.mark.parametrize("speech_seconds", [0.5, 4])
@run_in_virtual_time
async def test_result_of_an_action_is_spoken_although_the_caller_spoke_while_it_ran(speech_seconds):
    call = ScriptedCall(BotStep(), BotStep(("It is sent.",), delay_seconds=4), BotStep(("Yes, I am here.",)))
    await call.press_keys("1")
    await call.say_text("are you there", "greet", speech_seconds)
    await asyncio.sleep(8)
    assert call.played[-2:] == ["It is sent.", "Yes, I am here."]
    assert not any(turn.metadata for turn in call.turns)


@run_in_virtual_time
async def test_reply_that_the_caller_interrupts_is_discarded():
    call = ScriptedCall(BotStep(("One.", "Two.")), BotStep(("Three.",)))
    await asyncio.sleep(0.2)
    await call.say_text("my balance", "balance")
    await asyncio.sleep(3)
    assert call.played == ["One.", "clear", "Three."]
    assert call.turns[-1].metadata["interrupted_reply"]["text"] == "One."


@pytest.mark.parametrize(
    ("value", "expected_destination"),
    [("+1 (202) 555-0100", "+12025550100"), (200, "200"), ("sip:desk@example.org;transport=tls",) * 2],
)
@run_in_virtual_time
async def test_transfer_ends_the_call_after_its_response(value, expected_destination):
    call = ScriptedCall(BotStep(("Connecting.",), {"transfer": value, "hang_up": True}))
    await asyncio.sleep(0.2)
    await call.press_keys("1")
    assert not call.session.end_reason.done()
    await call.task
    assert (call.session.end_reason.result(), call.session.transfer_destination) == ("transfer", expected_destination)
    assert call.intents == ["call_started", "call_ended"]
    assert [turn.outcome for turn in call.turns] == ["handled", "discarded", "handled"]


@pytest.mark.parametrize("value", ["200&PJSIP/900", "200,30,m", "${SHELL(id)}", "<Hangup/>", "None", "", True, ["200"]])
@run_in_virtual_time
async def test_invalid_destination_gets_an_apology_and_the_call_continues(value, caplog):
    call = ScriptedCall(BotStep(("Connecting.",), {"transfer": value}))
    await asyncio.sleep(3)
    assert call.played == ["Connecting.", "Sorry, something went wrong on my side."]
    assert not call.session.end_reason.done()
    assert "`transfer` must be" in caplog.text


@run_in_virtual_time
async def test_sensitive_answer_is_in_no_event_and_no_log_line(caplog):
    prompt = BotStep(("Your code?",), context=DialogueContext(is_sensitive=True))
    call = ScriptedCall(prompt, prompt, BotStep(error=ValueError("invalid code 7391")), BotStep())
    await asyncio.sleep(2)
    await call.say_text("it is 7391", "give_code")
    await call.press_keys("7391#7391#")
    await call.say_text("thanks", "thanks")
    assert call.texts == ["it is 7391", "7391", "thanks"]
    assert not any(
        word in f"{call.events} {caplog.text} {call.turns}" for word in ("code 7391", "'7391", "s 7391", "give_code")
    )
    assert [turn.is_sensitive for turn in call.turns] == [False, True, True, True, False]
    assert call.events[-2]["parse"]["text"] == "thanks"


@pytest.mark.parametrize("seed", range(20))
@run_in_virtual_time
async def test_random_input_reaches_the_bot_once_and_in_order(seed):
    rng = random.Random(seed)
    steps = [BotStep(("Reply.",), delay_seconds=rng.choice((0, 0.2, 5, 45))) for _ in range(16)]
    call, expected_texts = ScriptedCall(*steps, silence_timeout_seconds=600), []
    for index in range(15):
        if rng.random() < 0.5:
            expected_texts.append(rng.choice("123456789"))
            await call.press_keys(expected_texts[-1], rng.choice((0, 0.1, 3)))
        else:
            expected_texts.append(f"request {index}")
            await call.say_text(expected_texts[-1], "request", rng.choice((0.2, 2)))
    await call.hang_up()
    assert (call.texts, call.intents[-1]) == (expected_texts, "call_ended")
    assert len(call.turns) == len(call.messages)
