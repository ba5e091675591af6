"""Keypad entry in a call session, and the values that keys stand for."""

import asyncio
import random

import pytest

from rasa_audio_intent.text.dialogue_context import Button, DialogueContext, DtmfRequest
from rasa_audio_intent.text.values.keyed import read_keyed_value
from rasa_audio_intent.text.values.pattern import PatternFormat
from rasa_audio_intent.text.values.quantities import MoneyFormat, NumberFormat
from tests.calls.scripted_call import BotStep, ScriptedCall, run_in_virtual_time

PIN_CONTEXT = DialogueContext(dtmf=DtmfRequest(length=4))
SLOT_CONTEXT = DialogueContext(requested_slot="value")
PHONE_FORMAT = PatternFormat(r"\d{3}-\d{3}-\d{4}", ["202-555-0100"])
MONEY_FORMAT = MoneyFormat(["$40", "$19.99"])
BUTTONS = (Button("Yes", "/affirm"), Button("No", "/deny"))


@pytest.mark.parametrize(
    ("context", "value_format", "keys", "expected_turns"),
    [
        (PIN_CONTEXT, None, "1234", [("1234", "inform")]),
        (PIN_CONTEXT, None, "1234#", [("1234", "inform")]),
        (PIN_CONTEXT, None, "12345", [("1234", "inform"), ("5", "key_pressed")]),
        (PIN_CONTEXT, None, "99*1234", [("1234", "inform")]),
        (PIN_CONTEXT, None, "12#", [("12", "nlu_fallback")]),
        (PIN_CONTEXT, None, "*", [("*", "key_star")]),
        (DialogueContext(dtmf=DtmfRequest()), None, "00250#", [("00250", "inform")]),
        (DialogueContext(dtmf=DtmfRequest(finish_on_key="*")), None, "7*", [("7", "inform")]),
        (SLOT_CONTEXT, PHONE_FORMAT, "3125550172", [("3125550172", "inform")]),
        (SLOT_CONTEXT, MONEY_FORMAT, "250#", [("250", "inform")]),
        (SLOT_CONTEXT, MONEY_FORMAT, "12*50#", [("12.50", "inform")]),
        (DialogueContext(buttons=BUTTONS), None, "2", [("/deny", "deny")]),
        (DialogueContext(buttons=BUTTONS), None, "3", [("3", "key_pressed")]),
        (DialogueContext(), None, "25", [("2", "key_pressed"), ("5", "key_pressed")]),
    ],
)
@run_in_virtual_time
async def test_keys_become_turns_without_a_timeout(context, value_format, keys, expected_turns):
    call = ScriptedCall(BotStep(("Prompt?",), context=context), formats=[value_format] if value_format else [])
    await asyncio.sleep(2)
    await call.press_keys(keys)
    assert list(zip(call.texts, call.intents[1:])) == expected_turns


@pytest.mark.parametrize(
    ("context", "value_format", "keys", "expected_turn"),
    [
        (PIN_CONTEXT, None, "12", ("12", "nlu_fallback")),
        (SLOT_CONTEXT, MONEY_FORMAT, "250", ("250", "inform")),
        (SLOT_CONTEXT, MONEY_FORMAT, "5", ("5", "inform")),
        (SLOT_CONTEXT, MONEY_FORMAT, "0", ("0", "key_0")),
        (SLOT_CONTEXT, PHONE_FORMAT, "9", ("9", "key_pressed")),
        (DialogueContext(requested_slot="value", buttons=BUTTONS), MONEY_FORMAT, "1", ("/affirm", "affirm")),
        (DialogueContext(is_sensitive=True), None, "4321", ("4321", "inform")),
    ],
)
@run_in_virtual_time
async def test_inter_digit_timeout_ends_an_entry(context, value_format, keys, expected_turn):
    call = ScriptedCall(BotStep(("Prompt?",), context=context), formats=[value_format] if value_format else [])
    await asyncio.sleep(2)
    await call.press_keys(keys, interval_seconds=2.8)
    assert call.texts == []
    await asyncio.sleep(0.4)
    assert list(zip(call.texts, call.intents[1:])) == [expected_turn]


@run_in_virtual_time
async def test_keys_typed_ahead_answer_the_next_prompt_and_skip_only_that_prompt():
    slow_step = BotStep(("Found you.", "Your PIN?"), context=PIN_CONTEXT, delay_seconds=1.4)
    call = ScriptedCall(BotStep(), slow_step, BotStep(("Thanks.",)))
    await call.press_keys("14321", interval_seconds=0.1)
    await asyncio.sleep(5)
    assert call.texts == ["1", "4321"]
    assert call.played == ["Found you.", "Thanks."]


@run_in_virtual_time
async def test_key_pressed_twice_does_not_confirm_a_question_that_was_not_played():
    question = BotStep(("Send it?",), context=DialogueContext(buttons=BUTTONS), delay_seconds=1)
    call = ScriptedCall(BotStep(), question)
    await call.press_keys("11", interval_seconds=0.1)
    await asyncio.sleep(1.2)
    assert call.intents == ["call_started", "key_pressed"]
    await call.press_keys("1")
    assert call.intents[2:] == ["affirm"]


@run_in_virtual_time
async def test_digits_read_aloud_do_not_split_an_entry_but_a_request_ends_it():
    call = ScriptedCall(*2 * [BotStep(context=PIN_CONTEXT)])
    await call.press_keys("12")
    await call.say_text("one two")
    await call.press_keys("3456")
    await call.say_text("I want an agent", "agent")
    assert list(zip(call.texts, call.intents[1:])) == [
        ("1234", "inform"),
        ("56", "nlu_fallback"),
        ("I want an agent", "agent"),
    ]


@run_in_virtual_time
async def test_entry_cut_off_by_a_hang_up_reaches_the_bot_but_is_not_a_value():
    call = ScriptedCall(BotStep(context=SLOT_CONTEXT), formats=[MONEY_FORMAT])
    await call.press_keys("25")
    await call.hang_up()
    assert (call.texts, call.intents[1:]) == (["25"], ["nlu_fallback", "call_ended"])


@run_in_virtual_time
async def test_entry_counts_once_toward_max_turns_per_minute():
    call = ScriptedCall(*4 * [BotStep(context=PIN_CONTEXT)], max_turns_per_minute=5)
    await call.press_keys(4 * "1234")
    assert call.texts == 4 * ["1234"]


def test_keyed_values_keep_every_digit():
    rng = random.Random(0)
    for _ in range(300):
        number, cents, digits = (
            rng.randrange(10 ** rng.randint(1, 7)),
            rng.randrange(1, 100),
            f"{rng.randrange(10**10):010}",
        )
        assert read_keyed_value(digits, [PHONE_FORMAT]).written_form == f"{digits[:3]}-{digits[3:6]}-{digits[6:]}"
        assert not read_keyed_value(digits[: rng.randrange(1, 10)], [PHONE_FORMAT]).state.is_valid
        # One digit after the point may mean 5 or 50 cents, so the bot asks again.
        assert not read_keyed_value(f"{number}.{cents % 10}", [MONEY_FORMAT]).state.is_valid
        for keys, value_format in (
            (f"0{number}", NumberFormat()),
            (str(number), MONEY_FORMAT),
            (f"{number}.{cents:02}", MONEY_FORMAT),
        ):
            value = read_keyed_value(keys, [value_format])
            assert value.state.is_valid, keys
            assert float(value.written_form.strip("$").replace(",", "")) == float(keys)
