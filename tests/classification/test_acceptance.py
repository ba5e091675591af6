"""The acceptance rules, on a bot whose intents have no conventional names."""

from dataclasses import replace

import pytest

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.text.dialogue_context import DialogueContext
from tests.classification.conftest import build_predict_function, build_test_bank

VOICE = "en_US-john-medium"
INTENTS = {
    "agree": ["yes", "that's right"],
    "disagree": ["no", "that's wrong"],
    "salute": ["hello", "good morning"],
    "secure": ["please lock the front door", "lock up the whole house"],
    "admit": ["please unlock the front door", "open the back door for me"],
    "silence": ["stop sending me emails", "unsubscribe from the newsletter"],
    "reserve": ["book a table for two", "I would like a reservation"],
    "keys": ["I have lost my keys", "I need a new key"],
    "person": ["let me talk to an agent", "I don't want to talk to a robot"],
}
CONFIRMATION = DialogueContext(expected_intents=("agree", "disagree"), prompt="Shall I lock the door?")


@pytest.fixture(scope="module")
def predictor():
    return IntentPredictor(build_test_bank(INTENTS, voices=[VOICE]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("please don't lock the door", "negated"),
        ("I don't want to unsubscribe", "negated"),
        ("I don't want an agent", "negated"),
        ("I'm at home, so don't lock the door", "negated"),
        ("book a table, no, wait, don't", "negated"),
        ("cancel my reservation", "negated"),
        ("I can't find my keys", "keys"),
        ("I don't want your emails", "silence"),
        ("I don't want to speak with a robot", "person"),
        ("don't lock the door, just book a table", "reserve"),
        ("unlock the whole house", "admit"),
        ("lock the back door for me", "secure"),
        ("hello, I need a key", "keys"),
        ("yes, please, go ahead", "agree"),
        ("that's incorrect", "disagree"),
        ("that's not right", "disagree"),
        ("um", "filler"),
    ],
)
def test_text_gets_the_expected_intent_or_rejection(predictor, text, expected):
    prediction = predictor.predict_text(text)
    assert (prediction.rejection or prediction.intent) == expected


@pytest.mark.parametrize(
    "text", ["is that right", "yes, but wait", "that's almost right", "yes, if it's free", "maybe"]
)
def test_unclear_reply_is_not_a_yes_without_a_context(predictor, text):
    assert predictor.predict_text(text).intent != "agree"


@pytest.mark.parametrize(
    ("text", "intent"), [("Yes.", "agree"), ("No.", "disagree"), ("Yes, lock it.", "agree"), ("Sounds good.", "agree")]
)
def test_clear_reply_is_accepted_at_a_confirmation(predictor, synthesize_clip, text, intent):
    assert predictor.predict_audio(ClipAnalysis(synthesize_clip(text)), CONFIRMATION).intent == intent


def test_negated_value_is_marked_and_its_replacement_is_not(predictor):
    prediction = predictor.predict_text("I don't want a table for two, I want a table for six")
    assert (prediction.intent, prediction.negated_words) == ("reserve", {"two"})


def test_shared_example_is_logged_and_gets_the_more_similar_intent(caplog):
    intents = {"keys": [*INTENTS["keys"], "book a table for two"], "reserve": INTENTS["reserve"]}
    prediction = IntentPredictor(build_test_bank(intents, voices=[VOICE])).predict_text("Book a table for 2!")
    assert "'book a table for two' (keys, reserve)" in caplog.text
    assert prediction.intent == "reserve" and prediction.confidence > 0.9


def test_recording_transcribed_as_another_intent_is_learned_and_stays_private(synthesize_clip, tmp_path):
    """A clip of "no" that is labeled `keys` simulates a word that the recognizer mistakes for an example."""
    (tmp_path / "keys").mkdir()
    recording, private_text = synthesize_clip("No."), "My badge is under the flowerpot."
    (tmp_path / "keys" / "1.wav").write_bytes(recording.to_bytes())
    (tmp_path / "keys" / "2.wav").write_bytes(synthesize_clip(private_text).to_bytes())
    bank = build_test_bank(INTENTS, voices=[VOICE], recordings=str(tmp_path))
    predict_intent = build_predict_function(bank)

    assert predict_intent(replace(recording, samples=recording.samples / 2)).intent == "keys"
    other_speaker = predict_intent(synthesize_clip("No.", "en_US-ljspeech-medium"))
    assert other_speaker.intent == "disagree" and other_speaker.confidence > 0.8
    nearest = predict_intent(synthesize_clip(private_text)).nearest
    assert nearest[0]["intent"] == "keys"
    assert all(example["text"] in INTENTS[example["intent"]] for example in nearest)
