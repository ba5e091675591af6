from dataclasses import replace

import pytest

from rasa_audio_intent.asr.beam_search import Hypothesis
from rasa_audio_intent.asr.recognizer import load_recognizer
from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.classification.methods.reference_words import load_reference_words
from rasa_audio_intent.classification.prediction import IntentPrediction
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import FALLBACK_INTENT, Example

OPTIONS = Options.from_config({"voices": ["en_US-john-medium"]})
EXAMPLES = {"yes": "agree", "that's right": "agree", "no": "disagree", "go": "start", "on": "enable", "down": "lower"}


@pytest.fixture(scope="module")
def predictor():
    return IntentPredictor(build_bank([Example(*pair) for pair in EXAMPLES.items()], OPTIONS))


def test_bundled_words_belong_to_the_default_encoder_only():
    reference = load_reference_words(load_recognizer(OPTIONS).identity)
    assert reference.embeddings.shape == (len(reference.words), 3, reference.residual_axes.shape[1])
    assert load_reference_words("another encoder") is None


@pytest.mark.parametrize(
    ("text", "expected_intent"),
    [("Down.", "lower"), ("No.", "disagree"), ("Eight.", FALLBACK_INTENT), ("Nineteen.", FALLBACK_INTENT)],
)
def test_command_is_accepted_and_a_reference_word_is_not(predictor, synthesize_clip, text, expected_intent):
    assert predictor.predict_audio(ClipAnalysis(synthesize_clip(text))).intent == expected_intent


@pytest.mark.parametrize(("log_prob", "expected_intent"), [(-1.0, "agree"), (-9.0, FALLBACK_INTENT)])
def test_unclear_phrase_does_not_confirm(predictor, log_prob, expected_intent):
    transcript = Transcript("that's right", (Hypothesis((1, 2, 3, 4), ("that's", "right"), log_prob, 0.0),))
    prediction = IntentPrediction((("agree", 0.6), ("disagree", 0.4)), transcript.text, transcript=transcript)
    context = DialogueContext(expected_intents=("agree", "disagree"))
    for candidate in prediction, replace(prediction, rejection="out_of_scope"):
        assert predictor._rules.apply_rules(candidate, context).intent == expected_intent
