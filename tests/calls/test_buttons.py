import asyncio

import pytest

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.calls.backend import AudioParse
from rasa_audio_intent.calls.buttons import select_button_by_text
from rasa_audio_intent.calls.playback import PlaybackPosition
from rasa_audio_intent.calls.speech_input import PendingParse
from rasa_audio_intent.calls.turn_parser import TurnParser
from rasa_audio_intent.text.dialogue_context import Button, DialogueContext
from tests.calls.scripted_call import ScriptedCall, build_parse, run_in_virtual_time

ACCOUNTS = ("Checking account", "Savings account", "Credit card account")
CONFIRMATION = ("Yes, cancel it", "No, don't cancel it")
PARTY_SIZES = ("2", "4", "6")


@pytest.mark.parametrize(
    ("titles", "text", "expected_index"),
    [
        (ACCOUNTS, "Savings account.", 1),
        (ACCOUNTS, "Um, I'd like the savings account, please.", 1),
        (ACCOUNTS, "saving", 1),
        (ACCOUNTS, "The checking one.", 0),
        (ACCOUNTS, "credit card", 2),
        (ACCOUNTS, "Two.", 1),
        (ACCOUNTS, "option 3", 2),
        (ACCOUNTS, "number one", 0),
        (ACCOUNTS, "the second one", 1),
        (ACCOUNTS, "The 2nd.", 1),
        (ACCOUNTS, "the last one please", 2),
        (ACCOUNTS, "four", None),
        (ACCOUNTS, "one second", None),
        (ACCOUNTS, "a second", None),
        (ACCOUNTS, "account", None),
        (ACCOUNTS, "not savings", None),
        (ACCOUNTS, "no, not the first one", None),
        (ACCOUNTS, "what is a savings account", None),
        (ACCOUNTS, "checking or savings", None),
        (ACCOUNTS, "yes", None),
        (ACCOUNTS, "", None),
        (CONFIRMATION, "Yes please.", 0),
        (CONFIRMATION, "No.", 1),
        (CONFIRMATION, "don't", None),
        (("Cancel", "Don't cancel"), "cancel", 0),
        (("Cancel", "Don't cancel"), "I want to cancel", 0),
        (("Lock card", "Report fraud"), "unlock card", None),
        (("Lock card", "Report fraud"), "card", None),
        (("Pickup", "Delivery"), "pick up", 0),
        (("Plan A", "Plan B"), "plan a", 0),
        (("👍", "👎"), "two", 1),
        (PARTY_SIZES, "two", 0),
        (PARTY_SIZES, "three", None),
        (PARTY_SIZES, "option two", 1),
        (("$20", "$50"), "fifty dollars", 1),
        (("$20", "$50"), "$50.", 1),
        (("$20", "$50"), "fifteen dollars", None),
        (("$20", "$50"), "$20.50", None),
        (("9:30 am", "9:30 pm"), "9:30", None),
        (("March 2", "March 9"), "the second", None),
    ],
)
def test_whole_utterance_selects_a_button(titles, text, expected_index):
    buttons = [Button(title, f"/choice_{index}") for index, title in enumerate(titles)]
    assert select_button_by_text(text, buttons) == (None if expected_index is None else buttons[expected_index])


def test_bare_number_is_a_value_where_one_is_expected():
    buttons = [Button("Full balance", "/full"), Button("Minimum", "/minimum")]
    assert select_button_by_text("two", buttons, is_number_expected=True) is None


@pytest.mark.parametrize(("text", "expected_reason"), [("Savings.", None), ("Go ahead.", "early_affirmation")])
@run_in_virtual_time
async def test_title_interrupts_the_prompt_unless_it_confirms_an_unheard_question(text, expected_reason):
    context = DialogueContext(buttons=(Button("Savings", "/choose"), Button("Go ahead", "/affirm")))
    position = PlaybackPosition("Which one?", "", 0.1, is_question_played=False, is_reply_played=False)
    future = asyncio.get_running_loop().create_future()
    future.set_result(AudioParse(build_parse(text, "nlu_fallback"), True, 0))
    pending = PendingParse(
        AudioClip.from_pcm(bytes(3200), 16000), "model", context, future, 0.0, onset_position=position
    )
    turn = await TurnParser(ScriptedCall()).parse_speech(pending, context, lambda: position)
    assert (turn.parse["button"], turn.ignore_reason) == (text.rstrip("."), expected_reason)
