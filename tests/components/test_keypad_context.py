"""How `dtmf` and `sensitive` are read from a tracker."""

import pytest
from rasa.shared.core.domain import Domain
from rasa.shared.core.events import BotUttered, UserUttered
from rasa.shared.core.trackers import DialogueStateTracker

from rasa_audio_intent.components.dialogue import build_dialogue_context
from rasa_audio_intent.text.dialogue_context import DtmfRequest

PIN_PROMPT = BotUttered("Your PIN?", {"custom": {"dtmf": {"length": 4}, "sensitive": True}})


def build_context(*events):
    return build_dialogue_context(DialogueStateTracker.from_events("caller", list(events)), Domain.empty())


@pytest.mark.parametrize(
    ("value", "expected_request", "is_valid"),
    [
        ({"length": 8}, DtmfRequest(8), True),
        ({"length": "8"}, DtmfRequest(8), True),
        ({"finish_on_key": "*"}, DtmfRequest(None, "*"), True),
        ({"finish_on_key": None}, DtmfRequest(), True),
        ({"length": -1}, DtmfRequest(), False),
        ({"lenght": 4}, DtmfRequest(), False),
        ({"finish_on_key": ["#"]}, DtmfRequest(), False),
        (4, DtmfRequest(), False),
    ],
)
def test_invalid_dtmf_is_logged_and_still_collects_keys(value, expected_request, is_valid, caplog):
    assert build_context(BotUttered("Keys?", {"custom": {"dtmf": value}})).dtmf == expected_request
    assert ("`finish_on_key`" in caplog.text) != is_valid


@pytest.mark.parametrize(
    ("message", "is_open"),
    [
        (UserUttered(None, {"name": "caller_silent"}), True),
        (UserUttered("mumble", {"name": "nlu_fallback"}), True),
        (UserUttered.create_external("reminder"), True),
        (UserUttered("1234", {"name": "inform"}), False),
    ],
)
def test_prompt_stays_open_until_it_is_answered(message, is_open):
    context = build_context(PIN_PROMPT, message, BotUttered("All right."))
    assert (context.is_sensitive, context.dtmf) == (is_open, DtmfRequest(4) if is_open else None)


def test_later_buttons_supersede_a_keypad_request():
    assert (
        build_context(PIN_PROMPT, BotUttered("Help?", {"buttons": [{"title": "Yes", "payload": "/help"}]})).dtmf is None
    )
