"""Tests non-default encoders and a non-English language, from `rasa train` to a parse."""

import subprocess

import numpy as np
import pytest

from rasa_audio_intent import AudioClip
from rasa_audio_intent.training.manifest import read_manifest
from tests import bots
from tests.classification.conftest import build_predict_function, build_test_bank
from tests.classification.test_predictor import DIGITS
from tests.tiny_models import save_encoder

WAV2VEC2 = "facebook/wav2vec2-base-960h"
INTENTS = {"weather": ["what is the weather like", "will it rain"], "music": ["play some music", "put a song on"]}


@pytest.mark.parametrize("method", ["nearest", "fused", "linear"])
def test_local_hubert_encoder_works_with_each_method(tmp_path, synthesize_clip, method):
    """The encoder's weights are random, so only results that depend on the transcript can be correct."""
    encoder = str(save_encoder("hubert", tmp_path / "hubert"))
    pipeline = [{"name": bots.TRANSCRIBER}, {"name": bots.CLASSIFIER, "encoder": encoder, "method": method, "layer": 2}]
    parse = bots.load_parser(bots.train_model(tmp_path, INTENTS, pipeline))(
        synthesize_clip("Is it going to snow this weekend?")
    )
    assert parse["text"] == "is it going to snow this weekend"
    assert sum(entry["confidence"] for entry in parse["intent_ranking"]) == pytest.approx(1)
    assert method != "fused" or parse["intent"]["name"] == "weather"


@pytest.mark.parametrize("method", ["nearest", "fused"])
def test_wav2vec2_classifies_recorded_speech(suites, method):
    predict_intent = build_predict_function(build_test_bank(DIGITS, encoder=WAV2VEC2, method=method))
    entries = read_manifest(suites / "digits" / "clean.csv")[:60]
    assert np.mean([predict_intent(AudioClip.from_file(entry.path)).intent == entry.intent for entry in entries]) >= 0.5


def test_german_pipeline_trains_and_parses(tmp_path, polly):
    """The training and test audio both come from espeak-ng, so this does not measure accuracy on German speech."""
    intents = {
        "wetter": ["wie wird das Wetter morgen", "regnet es heute"],
        "musik": ["spiele etwas Musik", "ich möchte ein Lied hören"],
    }
    pipeline = [{"name": bots.TRANSCRIBER}, {"name": bots.CLASSIFIER, "synthesizer": "polly", "polly_fallback": False}]
    parse_message = bots.load_parser(bots.train_model(tmp_path, intents, pipeline, language="de"))
    subprocess.run(
        ["espeak-ng", "-v", "de", "-s", "130", "-w", tmp_path / "a.wav", "Ich möchte bitte etwas Musik hören."],
        check=True,
    )
    parse = parse_message(AudioClip.from_file(tmp_path / "a.wav"))
    assert parse["intent"]["name"] == "musik", parse
    assert "etwas Musik" in parse["text"]
    assert parse_message("gibt es morgen Regen")["intent"]["name"] == "wetter"
