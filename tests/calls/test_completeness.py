"""The timeout that a partial parse selects."""

import pytest

from rasa_audio_intent.calls.completeness import Completeness, classify_completeness, select_timeout_seconds
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, Button, DialogueContext
from tests.calls.parses import CONFIRMATION, FALLBACK, build_question, build_result

SENTENCES = {
    Completeness.COMPLETE: [
        "no thank you",
        "no I'm all set",
        "nope that'll be all for today",
        "a table for two please",
        "okay bye",
    ],
    Completeness.REQUEST: [
        "stop",
        "to",
        "turn the lights on",
        "I'd like to book a flight",
        "hi my name is Ana Ruiz and I need a taxi",
        "hello when do you close",
    ],
    Completeness.STATEMENT: ["my parcel is late", "hi this is Ana and I missed my flight", "all right", "mm-hmm"],
    Completeness.UNCERTAIN: ["hello", "good morning Sam", "yes hi there"],
    Completeness.INCOMPLETE: [
        "book a room and",
        "book a room um",
        "I would like",
        "can I have a",
        "hi my name is",
        "hello Sam my name is Ana Ruiz",
        "hi this is Ana Ruiz",
    ],
}


@pytest.mark.parametrize(("text", "expected"), [(text, key) for key, texts in SENTENCES.items() for text in texts])
def test_transcript_selects_completeness_under_any_intent_name(text, expected):
    assert classify_completeness(build_result(text, "any_name"), EMPTY_CONTEXT) is expected


@pytest.mark.parametrize(
    ("text", "fields", "expected"),
    [
        ("202-555-0147", {"answer": "complete"}, Completeness.FINAL_VALUE),
        ("at 3:15 p.m.", {"answer": "complete"}, Completeness.FINAL_VALUE),
        ("K7 A", {"answer": "complete"}, Completeness.COMPLETE),
        ("$50", {"answer": "complete"}, Completeness.STATEMENT),
        ("from Boston", {"answer": "complete"}, Completeness.STATEMENT),
        ("from Boston to Denver", {"answer": "complete"}, Completeness.COMPLETE),
        ("Friday or", {"answer": "complete"}, Completeness.INCOMPLETE),
        ("202-555-0147", {"answer": "complete", "withheld": ["value"]}, Completeness.INCOMPLETE),
        ("200", {"answer": "extensible"}, Completeness.UNCERTAIN),
        ("202555", {"answer": "incomplete"}, Completeness.INCOMPLETE),
        ("sure", {"answer": "missing", "example": "sure"}, Completeness.INCOMPLETE),
        ("my number", {"answer": "missing", "example": "my number is 5"}, Completeness.INCOMPLETE),
        ("Springfield", {"answer": "missing", "example": "Monday"}, Completeness.INCOMPLETE),
        ("operator", {"answer": "missing", "example": "get me an operator"}, Completeness.STATEMENT),
        ("", {"answer": "missing", "rejection": "no_speech"}, Completeness.INCOMPLETE),
    ],
)
def test_state_of_requested_value_selects_completeness(text, fields, expected):
    assert classify_completeness(build_result(text, **fields), build_question("value")) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my address is 10450", Completeness.INCOMPLETE),
        ("10450 Elm Street", Completeness.INCOMPLETE),
        ("12 Elm Street Springfield 10450", Completeness.FINAL_VALUE),
        ("it's 10450 thank you", Completeness.COMPLETE),
    ],
)
def test_house_number_does_not_end_address(text, expected):
    result = build_result(text, entity=("zip", "10450"), answer="complete")
    assert classify_completeness(result, build_question("zip", "What is your address?")) is expected


def test_expected_intent_is_complete_only_if_confident():
    assert classify_completeness(build_result("yes", "agree"), CONFIRMATION) is Completeness.COMPLETE
    assert classify_completeness(build_result("yes", "agree", 0.4), CONFIRMATION) is Completeness.UNCERTAIN


def test_thanks_alone_does_not_complete_answer_to_question():
    question = DialogueContext(prompt="Anything else?")
    assert classify_completeness(build_result("okay thank you"), question) is Completeness.UNCERTAIN
    assert classify_completeness(build_result("no thank you"), question) is Completeness.COMPLETE


@pytest.mark.parametrize("text", ["window seat", "say that again"])
def test_button_and_repair_request_do_not_wait_like_rejected_speech(text):
    context = DialogueContext(buttons=(Button("Window seat", "/window"), Button("Aisle seat", "/aisle")))
    assert classify_completeness(build_result(text, FALLBACK), context) is Completeness.REQUEST


def test_filler_waits_longer_than_noise():
    filler, noise = (build_result("", FALLBACK, rejection=reason) for reason in ("filler", "no_speech"))
    assert select_timeout_seconds(filler, EMPTY_CONTEXT) > 2 > 1 > select_timeout_seconds(noise, EMPTY_CONTEXT)


def test_free_text_does_not_wait_like_rejected_speech():
    result = build_result("Maria", FALLBACK)
    assert classify_completeness(result, EMPTY_CONTEXT) is Completeness.UNCERTAIN
    assert classify_completeness(result, DialogueContext(accepts_free_text=True)) is Completeness.STATEMENT


@pytest.mark.parametrize("intent", ["greet", FALLBACK])
def test_bare_greeting_is_answered_within_one_and_a_half_seconds(intent):
    assert 1 < select_timeout_seconds(build_result("Hello", intent), EMPTY_CONTEXT) < 1.45
