import pytest

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Example

INTENTS = {
    "affirm": ["yes", "yeah"],
    "deny": ["no", "nope"],
    "weather": ["what is the weather like", "will it rain tomorrow", "how cold is it outside"],
    "music": ["play some music for me", "put a song on", "start my favourite playlist"],
}


def build_test_bank(intents=INTENTS, **options):
    examples = [Example(text, intent) for intent, texts in intents.items() for text in texts]
    return build_bank(examples, Options.from_config(options))


def build_predict_function(bank):
    predictor = IntentPredictor(bank)
    return lambda clip: predictor.predict_audio(ClipAnalysis(clip))


@pytest.fixture(scope="package")
def bank():
    return build_test_bank()


@pytest.fixture(scope="package")
def predict_intent(bank):
    return build_predict_function(bank)
