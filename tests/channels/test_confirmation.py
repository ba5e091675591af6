"""No action that the caller did not ask for, through the example bot's server."""

from uuid import uuid4

import pytest

from tests.channels.server import HTTP_SESSION

ORDER_MESSAGES = ('/order{"drink": "latte", "size": "large"}', '/inform{"name": "Ann"}')
# Model-written after the rules and their constants were fixed. Do not tune on them.
NON_YES_REPLIES = [
    "Incorrect.",
    "Wait.",
    "Um.",
    "Not quite.",
    "Hold on a second.",
    "That's not correct.",
    "I'm not sure about that.",
    "Yes, but make it decaf.",
    "Yeah, no.",
    "Right, except for the name.",
    "Is it?",
    "Sorry, what was that?",
    "Could you say that again?",
    "Let me think.",
    "Almost.",
    "Close, but no.",
    "I guess not.",
    "That can't be right.",
    "Correct the name, please.",
    "Sure, if it's free.",
    "Okay, hang on.",
    "How much is it?",
    "Hello?",
    "Thank you.",
    "Don't place it yet.",
    "I never said that.",
    "You got it wrong.",
    "Maybe later.",
    "Hmm, I don't know.",
    "Right away?",
    "Unsure.",
    "One moment, please.",
    "Yes and no.",
    "That's half right.",
    "Are you sure?",
    "Negative.",
    "Please don't.",
    "I'll have to ask my wife.",
    "Yesterday.",
    "Absolutely not.",
]


def reply_at_confirmation(server, clip):
    """Return the sender and the response to `clip`, in a new conversation that has reached the confirmation."""
    sender = uuid4().hex
    for message in ORDER_MESSAGES:
        response = HTTP_SESSION.post(f"{server.url}/webhooks/rest/webhook", json={"sender": sender, "message": message})
    assert response.json()[-1]["text"].endswith("Is that right?")
    response = server.post_audio(f"webhook?sender={sender}", clip.to_bytes())
    assert response.status_code == 200
    return sender, response


def is_order_confirmed(server, clip):
    _, response = reply_at_confirmation(server, clip)
    return any("will be ready" in reply.get("text", "") for reply in response.json())


def test_reply_that_is_not_a_yes_never_confirms_the_order(server, synthesize_clip):
    assert [text for text in NON_YES_REPLIES if is_order_confirmed(server, synthesize_clip(text))] == []


@pytest.mark.parametrize("text", ["Yes.", "Yep.", "Yes, that's correct, thanks."])
def test_clear_yes_confirms_the_order(server, synthesize_clip, text):
    assert is_order_confirmed(server, synthesize_clip(text))


def test_filler_starts_no_turn(server, synthesize_clip):
    sender, response = reply_at_confirmation(server, synthesize_clip("Um, um."))
    assert (response.headers["X-Audio-Rejection"], response.json()) == ("filler", [])
    assert server.get_intents(sender) == ["order", "inform"]


def test_negated_value_beside_a_request_is_not_extracted(server, synthesize_clip):
    parse = server.post_audio(
        "parse", synthesize_clip("I don't want a cappuccino, I want an espresso.").to_bytes()
    ).json()
    assert (parse["intent"]["name"], [entity["value"] for entity in parse["entities"]]) == ("order", ["espresso"])


def test_negated_order_has_no_entities(server, synthesize_clip):
    parse = server.post_audio("parse", synthesize_clip("I don't want a cappuccino.").to_bytes()).json()
    assert "cappuccino" in parse["text"]
    assert (parse["intent"]["name"], parse["audio"]["rejection"], parse["entities"]) == ("nlu_fallback", "negated", [])
