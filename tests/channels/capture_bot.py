"""Trains `page_bot` with `rasa train`, and serves it with capture enabled."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from rasa_audio_intent.capture.store import CaptureStore
from tests.channels.server import RASA_COMMAND, build_environment, serve_model

BOT_SOURCE = Path(__file__).parent / "page_bot"


def train_bot(directory, model_name):
    command = [*RASA_COMMAND, "train", "--fixed-model-name", model_name]
    result = subprocess.run(command, cwd=directory, env=build_environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return directory / "models" / f"{model_name}.tar.gz"


def get_bot_directory(server):
    """Return the server's working directory, to which the review page's manifests are relative."""
    return server.log_path.parent


def get_store(server):
    return CaptureStore(get_bot_directory(server) / "captures")


@contextmanager
def serve_capture_bot(training_directory):
    shutil.copytree(BOT_SOURCE, training_directory, dirs_exist_ok=True)
    settings = {"capture_directory": "captures", "silence_timeout_seconds": 600}
    with serve_model(train_bot(training_directory, "initial"), settings) as server:
        shutil.copytree(training_directory, get_bot_directory(server), dirs_exist_ok=True)
        yield server
