"""Banks that release 0.1.0 saved."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.predictor import IntentPredictor

# Absolute tolerance of a log probability; the probabilities themselves are too close to 0 and 1 to show a change.
# Whisper's 8-bit kernels round differently on each CPU family, and `nearest` scales that by its inverse temperature.
# In a forest, a feature at a threshold changes a tree's vote.
LOG_PROBABILITY_TOLERANCES = {"nearest": 2.0, "linear": 0.3, "tcn": 0.02, "svm": 0.02, "forest": 0.3}


@pytest.fixture(autouse=True)
def fused_bank_directory(work_directory):
    """The `fused` bank has 1 MB, so it is committed only inside the Rasa model."""
    (directory := Path("banks/fused")).mkdir()
    with tarfile.open("model.tar.gz") as archive:
        for member in archive:
            if (name := Path(member.name).name).startswith("bank."):
                (directory / name).write_bytes(archive.extractfile(member).read())


def predict_clips(method, clips):
    predictor = IntentPredictor(ExampleBank.load(Path("banks", method)))
    return {name: predictor.predict_audio(ClipAnalysis(clip)) for name, clip in clips.items()}


@pytest.mark.parametrize("method", ["fused", *LOG_PROBABILITY_TOLERANCES])
def test_load_and_save_preserve_all_stored_content(method, tmp_path):
    directory = Path("banks", method)
    ExampleBank.load(directory).save(tmp_path)

    released, saved = (json.loads((path / "bank.json").read_bytes()) for path in (directory, tmp_path))
    # A later release may add options.
    assert released.pop("options").items() <= saved.pop("options").items()
    assert released.pop("vocabulary").items() <= saved.pop("vocabulary").items()
    assert released.items() <= saved.items()
    np.testing.assert_equal(*(safetensors.numpy.load_file(path / "bank.safetensors") for path in (directory, tmp_path)))


@pytest.mark.parametrize(("method", "tolerance"), LOG_PROBABILITY_TOLERANCES.items())
def test_bank_gives_released_probabilities(method, tolerance, clips, expected):
    for name, prediction in predict_clips(method, clips).items():
        actual, released = dict(prediction.ranking), expected["predictions"][method][name]["probabilities"]
        assert actual.keys() == released.keys()
        log_ratios = [np.log(actual[intent] / probability) for intent, probability in released.items()]
        np.testing.assert_allclose(log_ratios, 0, atol=tolerance, err_msg=name)


def test_fused_bank_gives_released_intents_and_transcripts(clips, expected):
    """The probabilities are not compared, because an improvement to decoding may change them."""
    for name, prediction in predict_clips("fused", clips).items():
        released = expected["predictions"]["fused"][name]
        assert (prediction.intent, prediction.text) == (released["intent"], released["text"]), name
