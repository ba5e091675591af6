"""Tests that a change to the training code invalidates Rasa's training cache."""

import shutil

import pytest
from rasa.engine.training.fingerprinting import calculate_fingerprint_key

from rasa_audio_intent import AudioIntentClassifier, AudioTranscriber
from rasa_audio_intent.components import fingerprint
from rasa_audio_intent.components.fingerprint import PACKAGE_DIRECTORY, compute_source_digest

TRAINING_PACKAGES = ("runtime", "text", "audio", "tts", "encoders", "asr", "training", "classification", "components")


@pytest.fixture
def package_copy(tmp_path):
    return shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__"))


def append_newline(path):
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(b"\n")


@pytest.mark.parametrize(
    "relative_path",
    [
        *(f"{package}/__init__.py" for package in TRAINING_PACKAGES),
        "options.py",
        "classification/methods/out_of_scope.txt",
        "audio/denoiser.onnx",
        "new_package/new_module.py",
    ],
)
def test_source_digest_changes_with_training_file(package_copy, relative_path):
    original_digest = compute_source_digest(package_copy)
    append_newline(package_copy / relative_path)
    assert compute_source_digest(package_copy) != original_digest


def test_source_digest_ignores_install_directory_bytecode_and_serving_code(package_copy):
    serving_paths = "channels/page/app.js", "capture/store.py"
    for relative_path in ("text/__pycache__/numbers.pyc", "text/.numbers.py.swp", *serving_paths):
        append_newline(package_copy / relative_path)
    assert compute_source_digest(package_copy) == compute_source_digest(PACKAGE_DIRECTORY)


@pytest.mark.parametrize(
    ("component_class", "config"), [(AudioIntentClassifier, {"method": "svm"}), (AudioTranscriber, {})]
)
def test_rasa_cache_key_changes_with_source_digest(package_copy, monkeypatch, component_class, config):
    original_key = calculate_fingerprint_key(component_class, config, {})
    assert calculate_fingerprint_key(component_class, config, {}) == original_key

    append_newline(package_copy / "training" / "corpus.py")
    monkeypatch.setattr(fingerprint, "_SOURCE_DIGEST", compute_source_digest(package_copy))
    assert calculate_fingerprint_key(component_class, config, {}) != original_key
