import os
import subprocess
import sys

import pytest

from rasa_audio_intent.cli import COMMANDS, main
from rasa_audio_intent.cli.models import find_model
from tests.audio.files import encode_with_soundfile, generate_chord


def test_help_lists_every_command_and_imports_no_slow_package():
    command = [os.path.join(os.path.dirname(sys.executable), "rasa-audio"), "--help"]
    process = subprocess.run(command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True)
    imported_packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert all(name in process.stdout for name in COMMANDS)
    assert "argparse" in imported_packages
    assert not imported_packages & {"rasa", "torch", "tensorflow", "transformers", "numpy", "pydantic"}


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (None, "There is no file"),
        ("", "no rasa_audio_intent.AudioIntentClassifier"),
        ("pipeline:\n", "no rasa_audio_intent.AudioIntentClassifier"),
        ("pipeline: [", "not a Rasa config"),
        ("pipeline: [DIETClassifier]", "not a Rasa config"),
        ("pipeline: [{name: rasa_audio_intent.AudioIntentClassifier, metod: tcn}]", "Did you mean 'method'"),
        ("language: ja\npipeline: [{name: rasa_audio_intent.AudioIntentClassifier}]", "no default Piper voice"),
    ],
)
def test_download_reports_an_invalid_config_in_one_line(text, expected_error, tmp_path, capsys):
    if text is not None:
        (tmp_path / "config.yml").write_text(text)
    assert main(["download", str(tmp_path / "config.yml")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_error in line


@pytest.mark.parametrize("command", ["classify", "evaluate", "download"])
@pytest.mark.parametrize(("content", "expected_error"), [(None, "There is no model"), (b"\x1f\x8b junk", "is damaged")])
def test_missing_or_damaged_model_is_reported_in_one_line(command, content, expected_error, tmp_path, capsys):
    if content:
        (tmp_path / "model.tar.gz").write_bytes(content)
    (recording := tmp_path / "chord.wav").write_bytes(encode_with_soundfile(generate_chord()))
    assert main([command, str(tmp_path), *[str(recording)] * (command == "classify")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_error in line


def test_directory_resolves_to_the_same_model_as_in_rasa(tmp_path):
    from rasa.model import get_latest_model

    for name, modification_time in ("new.tar.gz", 2000), ("old.tar.gz", 1000):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (modification_time, modification_time))
    assert str(find_model(tmp_path)) == get_latest_model(str(tmp_path)) == str(tmp_path / "new.tar.gz")


@pytest.mark.parametrize("value", ["0.9", "high"])
def test_fail_under_rejects_a_value_that_is_not_a_percentage(value, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["evaluate", "models", "--fail-under", value])
    assert "such as 90" in capsys.readouterr().err
