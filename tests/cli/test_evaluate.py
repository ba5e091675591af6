import json
import subprocess

import pytest

from rasa_audio_intent.cli import main

MANIFEST = """path;intent;entities
order.wav;order;{"drink": "coffee"}
order.wav;order;{"drink": "tea"}
hours.wav;faq/hours;
silence.wav;nlu_fallback;
"""


@pytest.fixture
def run_evaluate(model, audio_directory):
    def run_command(manifest, *options):
        (audio_directory / "test.csv").write_text(manifest or "")
        source = [str(audio_directory / "test.csv")] if manifest else []
        return main(["evaluate", str(model), *source, "--out", str(audio_directory), *options])

    return run_command


@pytest.mark.parametrize(("threshold", "exit_code"), [("75", 0), ("75.1%", 1)])
def test_manifest_is_scored_reported_and_checked_against_fail_under(
    threshold, exit_code, run_evaluate, audio_directory, capsys
):
    assert run_evaluate(MANIFEST, "--fail-under", threshold) == exit_code
    assert "75.0%  (3 of 4; 95% interval 30.1% to 95.4%)" in capsys.readouterr().out
    metrics = json.loads((audio_directory / "audio_report.json").read_text())
    assert [clip["right"] for clip in metrics["clips"]] == [True, False, True, True]
    assert metrics["entities"]["drink"]["f1"] == 0.5
    assert metrics["rejections"] == {"silence": 1}
    assert metrics["synthetic"] is None
    assert (audio_directory / "audio_report.html").read_text("utf-8").count("<audio") == 1


def test_default_output_directory_is_ignored_by_git(model, audio_directory, tmp_path_factory, monkeypatch):
    (manifest := audio_directory / "test.csv").write_text(MANIFEST)
    monkeypatch.chdir(checkout := tmp_path_factory.mktemp("checkout"))
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert main(["evaluate", str(model), str(manifest)]) == 0
    assert (checkout / "results" / "audio_report.html").is_file()
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


@pytest.mark.parametrize(
    ("row", "expected_error"),
    [("order.wav,Order", "Did you mean 'order'"), ("test.csv,order", "test.csv: The data is damaged")],
)
def test_unknown_label_or_invalid_file_fails_before_scoring(row, expected_error, run_evaluate, capsys):
    assert run_evaluate(f"path,intent\n{row}") == 2
    assert expected_error in capsys.readouterr().err


def test_without_manifest_held_out_examples_are_tested_in_an_unseen_voice(run_evaluate, audio_directory, capsys):
    assert run_evaluate(None) == 0
    stdout = capsys.readouterr().out
    assert "These figures are synthetic" in stdout
    assert "These figures are synthetic" in (audio_directory / "audio_report.html").read_text("utf-8")
    metrics = json.loads((audio_directory / "audio_report.json").read_text())
    assert metrics["synthetic"] == {"voice": "en_GB-cori-high", "untested_intents": ["human"]}
    assert sorted(clip["label"]["intent"] for clip in metrics["clips"]) == ["faq/hours", "faq/wifi", "order"]
    nearest = {neighbor["text"] for clip in metrics["clips"] for neighbor in clip["answer"]["nearest"]}
    assert nearest
    assert not nearest & {clip["name"] for clip in metrics["clips"]}
    assert " and ".join(metrics["sound_alike"][0]["intents"]) in stdout
