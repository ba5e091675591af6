import json
import os
import subprocess
import sys

from rasa_audio_intent.cli import main
from tests import bots

CLASSIFY_SCRIPT = (
    "import sys; from rasa_audio_intent.cli import main; main(sys.argv[1:]); print('torch' in sys.modules)"
)


def list_files(directory):
    return {path for path in directory.rglob("*") if path.is_file()}


def test_model_runs_offline_after_download_to_an_empty_cache(audio_directory, tmp_path, monkeypatch, capsys):
    """scripts/check_install.sh does this for the default method, and with the hub's directory empty too."""
    intents = {"order": ["can I get a coffee please"], "hours": ["what are your opening hours"]}
    model = bots.train_model(tmp_path, intents, method="nearest")
    monkeypatch.setenv("RASA_AUDIO_CACHE_DIR", str(cache_directory := tmp_path / "empty_cache"))
    assert main(["download", str(model)]) == 0
    assert f"RASA_AUDIO_CACHE_DIR={cache_directory}" in capsys.readouterr().out
    downloaded_files = list_files(cache_directory)

    command = [sys.executable, "-c", CLASSIFY_SCRIPT, "classify", "--json", model, audio_directory / "hours.wav"]
    stdout = subprocess.check_output(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, text=True)
    parse, imported_torch = stdout.splitlines()
    assert json.loads(parse)["intent"]["name"] == "hours"
    assert imported_torch == "False"
    assert list_files(cache_directory) == downloaded_files
