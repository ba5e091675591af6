"""Tests the components through Rasa's training, loading and evaluation APIs."""

import asyncio
import json

import numpy as np
import pytest
from rasa.shared.exceptions import InvalidConfigException

from rasa_audio_intent import AudioClip
from rasa_audio_intent.cli.models import load_bank
from tests import bots

INTENTS = {
    "affirm": ["yes", "yeah"],
    "order": ["I would like a [coffee](drink)", "one [tea](drink) please"],
    "faq/hours": ["when do you open", "what time do you close"],
    "faq/wifi": ["what is the wifi password", "do you have internet here"],
}
NLU = bots.format_nlu_yaml(INTENTS, [("lookup", "drink", ["coffee", "tea", "cocoa"])])
COMMANDS = {"stop": ["stop", "halt"], "go": ["go", "start"]}
BANK_BUILT_LOG_MESSAGE = "Built the audio bank"


@pytest.fixture(scope="module")
def parse_message(tmp_path_factory):
    names = [bots.TRANSCRIBER, "WhitespaceTokenizer", "KeywordIntentClassifier", "RegexEntityExtractor"]
    pipeline = [{"name": name} for name in (*names, bots.CLASSIFIER)]
    return bots.load_parser(bots.train_model(tmp_path_factory.mktemp("bot"), NLU, pipeline))


def test_clip_parse_has_intent_text_and_entities(parse_message, synthesize_clip):
    parse = parse_message(synthesize_clip("Could you bring me a cocoa?"))
    assert parse["intent"]["name"] == "order"
    [drink] = parse["entities"]
    assert parse["text"][drink["start"] : drink["end"]] == drink["value"] == "cocoa"
    assert json.loads(json.dumps(parse))["audio"]["rejection"] is None


def test_retrieval_intent_selects_response(parse_message, synthesize_clip):
    parse = parse_message(synthesize_clip("How do I get on the internet?"))
    assert parse["intent"]["name"] == "faq"
    assert parse["response_selector"]["faq"]["response"]["utter_action"] == "utter_faq/wifi"


def test_text_message_keeps_intent_of_earlier_classifier(parse_message):
    parse = parse_message("yeah what is the wifi thing")
    assert parse["intent"] == {"name": "affirm", "confidence": 1.0}
    assert "audio" not in parse


def test_silence_is_fallback_without_fallback_classifier(parse_message):
    parse = parse_message(AudioClip(np.zeros(8000, np.float32)))
    assert (parse["intent"]["name"], parse["text"], parse["audio"]["rejection"]) == ("nlu_fallback", "", "silence")


def test_classifier_alone_supports_text_rasa_test_and_finetuning(tmp_path, synthesize_clip):
    from rasa.model_testing import test_nlu

    model = bots.train_model(tmp_path, NLU)
    assert bots.load_parser(model)("may I have some tea")["intent"]["name"] == "order"
    asyncio.run(test_nlu(str(model), str(tmp_path / "nlu.yml"), str(tmp_path / "out"), {"disable_plotting": True}))
    assert json.loads((tmp_path / "out" / "intent_report.json").read_text())["accuracy"] == 1

    extended_nlu = bots.format_nlu_yaml(
        {**INTENTS, "affirm": ["yes", "yeah", "roger"]}, [("lookup", "drink", ["coffee", "tea"])]
    )
    finetuned_model = bots.train_model(tmp_path, extended_nlu, model_to_finetune=model)
    assert bots.load_parser(finetuned_model)(synthesize_clip("Roger."))["intent"]["name"] == "affirm"


def test_warm_cache_retrains_only_when_an_input_changes(tmp_path, synthesize_clip, caplog):
    caplog.set_level("INFO", "rasa_audio_intent")
    (recording := tmp_path / "clips" / "stop" / "1.wav").parent.mkdir(parents=True)
    recording.write_bytes(synthesize_clip("Stop.").to_bytes())

    def train_bank(language="en", **options):
        caplog.clear()
        pipeline = [{"name": "rasa_audio_intent.AudioDenoiser"}, {"name": bots.CLASSIFIER, **options}]
        bank = load_bank(bots.train_model(tmp_path, COMMANDS, pipeline, language))
        return bank if BANK_BUILT_LOG_MESSAGE in caplog.text else None

    options = {"method": "nearest"}
    assert train_bank(**options)
    assert not train_bank(**options)
    changes = {
        "layer": 6,
        "encoder": "openai/whisper-base.en",
        "recognizer": "openai/whisper-base.en",
        "sentence_encoder": "sentence-transformers/all-mpnet-base-v2",
        "rejection": 0.7,
        "voices": ("en_US-john-medium",),
        "train_on": "clean",
        "noise_dir": str(recording.parent),
        "method": "svm",
        "recordings": str(tmp_path / "clips"),
    }
    for name, value in changes.items():
        options[name] = value
        assert getattr(train_bank(**options).options, name) == value
    del options["noise_dir"]
    train_bank(**options)
    recording.write_bytes(synthesize_clip("Halt.").to_bytes())
    assert train_bank(**options)
    assert train_bank("en-GB", **options).options.language == "en-GB"


@pytest.mark.parametrize(
    ("component", "expected_error"),
    [
        ({"name": bots.CLASSIFIER, "metod": "svm"}, "Did you mean 'method'"),
        ({"name": bots.TRANSCRIBER, "recognizer": "x"}, "Put recognizer on AudioIntentClassifier"),
        ({"name": "rasa_audio_intent.AudioDenoiser", "model": "missing"}, "no denoiser at missing"),
    ],
)
def test_invalid_option_raises_invalid_config_exception(tmp_path, component, expected_error):
    with pytest.raises(InvalidConfigException, match=expected_error):
        bots.train_model(tmp_path, COMMANDS, [component])
