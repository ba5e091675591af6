import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rasa_audio_intent import AudioClip
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.augmentation import simulate_telephone_channel
from rasa_audio_intent.audio.noise import generate_colored_noise, generate_hum, generate_impulsive_noise, mix_noise
from rasa_audio_intent.classification.bank import ARRAYS_FILE, TEXT_FILE, ExampleBank
from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.encoders.sentences import SentenceEncoder
from rasa_audio_intent.errors import AudioIntentError, ModelError
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import Entity, Example
from rasa_audio_intent.text.values.inference import infer_formats
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.manifest import read_manifest
from tests.classification.conftest import INTENTS, build_predict_function, build_test_bank

DIGITS = {name: [name] for name in ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")}


@pytest.mark.parametrize(
    ("text", "intent"),
    [("Do I need an umbrella today?", "weather"), ("I would like to hear some jazz.", "music"), ("Yes.", "affirm")],
)
def test_paraphrase_gets_the_expected_intent(predict_intent, synthesize_clip, text, intent):
    prediction = predict_intent(synthesize_clip(text))
    assert prediction.intent == prediction.nearest[0]["intent"] == intent
    assert sum(probability for _, probability in prediction.ranking) == pytest.approx(1)


@pytest.mark.parametrize(("text", "intent"), [("Yes.", "affirm"), ("No.", "deny")])
def test_command_is_robust_to_tight_trimming_low_gain_and_telephone_noise(
    predict_intent, synthesize_clip, text, intent
):
    samples = synthesize_clip(text).samples
    active_indices = np.flatnonzero(np.abs(samples) > 0.05)
    padded = np.pad(samples, 4000)
    noisy = simulate_telephone_channel(
        mix_noise(padded, generate_colored_noise(len(padded), np.random.default_rng(0)), 8)
    )
    for clip in (samples[active_indices[0] : active_indices[-1]], samples / 100, noisy):
        assert predict_intent(AudioClip(clip)).intent == intent


def test_out_of_scope_request_is_rejected_and_keeps_its_transcript(bank, predict_intent, synthesize_clip):
    clip = synthesize_clip("Transfer fifty pounds to my savings account.")
    prediction = predict_intent(clip)
    assert (prediction.intent, prediction.rejection) == ("nlu_fallback", "out_of_scope")
    assert "savings account" in prediction.text
    assert build_predict_function(replace(bank, options=replace(bank.options, rejection=0)))(clip).rejection is None


@pytest.mark.parametrize("generate_noise", [generate_colored_noise, generate_hum, generate_impulsive_noise])
def test_noise_has_no_intent_and_no_transcript(predict_intent, generate_noise):
    prediction = predict_intent(AudioClip(generate_noise(32_000, np.random.default_rng(1)).astype(np.float32) / 20))
    assert (prediction.intent, prediction.rejection, prediction.text) == ("nlu_fallback", "no_speech", "")


@pytest.mark.parametrize("method", ["fused", "nearest", "linear", "svm", "forest"])
def test_each_method_ranks_commands_and_rejects_silence_after_save_and_load(method, synthesize_clip, tmp_path):
    build_test_bank({"stop": ["stop"], "yellow": ["yellow"], "music": ["music"]}, method=method).save(tmp_path)
    predict_intent = build_predict_function(ExampleBank.load(tmp_path))
    prediction = predict_intent(synthesize_clip("Stop."))
    assert prediction.intent == "stop"
    probabilities = [probability for _, probability in prediction.ranking]
    assert probabilities == sorted(probabilities, reverse=True)
    assert predict_intent(AudioClip(np.zeros(8000, np.float32))).rejection == "silence"


def test_accuracy_on_real_speech_is_at_least_90_percent(suites):
    predict_intent = build_predict_function(build_test_bank(DIGITS))
    recordings = read_manifest(suites / "digits" / "clean.csv")[:100]
    is_correct = [
        predict_intent(AudioClip.from_file(recording.path)).intent == recording.intent for recording in recordings
    ]
    assert np.mean(is_correct) >= 0.9


def test_only_a_new_example_is_synthesized_and_encoded(bank, caplog):
    caplog.set_level("INFO", "rasa_audio_intent")
    # The cache outlives the tests, so the example must be unique to this run.
    new_text = f"is there a storm number {np.random.default_rng().integers(10**9)}"
    directory = Cache().directory
    initial_entries = set(directory.glob("speech-*/*/*"))
    build_test_bank({**INTENTS, "weather": [*INTENTS["weather"], new_text]})
    synthesized_count = len(set(directory.glob("speech-*/*/*")) - initial_entries)
    assert 1 <= synthesized_count <= 2
    assert f"Encoded {synthesized_count} utterances" in caplog.text


def test_example_that_cannot_be_synthesized_is_logged_and_skipped(synthesize_clip, caplog):
    predict_intent = build_predict_function(build_test_bank({"affirm": ["yes", "👍"], "deny": ["no"], "love": ["❤️"]}))
    assert "Skipped 2 examples" in caplog.text and "👍" in caplog.text
    assert predict_intent(synthesize_clip("Yes.")).intent == "affirm"
    with pytest.raises(AudioIntentError, match="no intent examples that can be synthesized"):
        build_test_bank({"affirm": ["👍"]})


def test_recordings_correct_a_misclassified_phrase(predict_intent, synthesize_clip, tmp_path):
    """A phrase that is unrelated to its intent's examples simulates a recognition error."""
    (tmp_path / "music").mkdir()
    (tmp_path / "music" / "1.wav").write_bytes(synthesize_clip("Pump up the volcano.", "en_US-john-medium").to_bytes())
    (tmp_path / "affirm").mkdir()
    (tmp_path / "affirm" / "1.wav").write_bytes(synthesize_clip("Roger.", "en_US-john-medium").to_bytes())
    clips = [synthesize_clip("Pump up the volcano."), synthesize_clip("Roger.")]
    assert predict_intent(clips[1]).intent == "nlu_fallback"
    predict_with_recordings = build_predict_function(build_test_bank(recordings=str(tmp_path)))
    assert [predict_with_recordings(clip).intent for clip in clips] == ["music", "affirm"]


def test_recording_with_unknown_intent_raises_error_with_suggestion(synthesize_clip, tmp_path):
    (tmp_path / "muzik").mkdir()
    (tmp_path / "muzik" / "1.wav").write_bytes(synthesize_clip("Yes.").to_bytes())
    with pytest.raises(AudioIntentError, match="Did you mean 'music'"):
        build_test_bank(recordings=str(tmp_path))


@pytest.mark.parametrize("file_name", [TEXT_FILE, ARRAYS_FILE])
def test_damaged_bank_raises_error_with_hint(bank, tmp_path, file_name):
    bank.save(tmp_path)
    (tmp_path / file_name).write_bytes((tmp_path / file_name).read_bytes()[:-9])
    with pytest.raises(ModelError, match=r"damaged.*rasa train"):
        ExampleBank.load(tmp_path)


def test_mismatched_weights_raise_error_with_model_name(bank):
    with pytest.raises(ModelError, match=r"encoder openai/whisper-base\.en has other weights"):
        IntentPredictor(replace(bank, models={**bank.models, "encoder": "another"}))


def test_serving_imports_no_torch(bank, tmp_path):
    bank.save(tmp_path)
    program = f"""
import pathlib, sys
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.predictor import IntentPredictor
IntentPredictor(ExampleBank.load(pathlib.Path({str(tmp_path)!r}))).warm_up()
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_answer_like_an_example_gets_its_intent_without_the_sentence_model(synthesize_clip, monkeypatch):
    examples = [
        Example("my zip code is 10027", "give_zip", (Entity("zip", 15, 20),)),
        Example("what is the weather like", "weather"),
    ]
    vocabulary = Vocabulary(tuple(examples))
    vocabulary = replace(vocabulary, formats=infer_formats(vocabulary, [("zip", r"\d{5}")], "en"))
    predictor = IntentPredictor(build_bank(examples, Options.from_config({}), vocabulary))
    monkeypatch.delattr(SentenceEncoder, "compute_embedding")
    analysis = ClipAnalysis(synthesize_clip("My zip code is nine four six one three."))
    prediction = predictor.predict_audio(analysis, DialogueContext(expected_entities=("zip",)))
    assert (prediction.intent, prediction.text) == ("give_zip", "my zip code is 94613")
