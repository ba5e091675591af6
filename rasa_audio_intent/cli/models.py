"""Finds and loads the Rasa model that is passed to a command."""

import argparse
import logging
import os
import sys
import tarfile
import tempfile
import warnings
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from rasa_audio_intent.errors import AudioIntentError, ModelError

if TYPE_CHECKING:
    from rasa.core.agent import Agent

    from rasa_audio_intent.audio.clip import AudioClip
    from rasa_audio_intent.classification.bank import ExampleBank

METADATA_FILE = "metadata.json"


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a trained model, or a directory (uses its newest model)"
    )


def find_model(path: Path) -> Path:
    archives = list(path.glob("*.tar.gz")) if path.is_dir() else [path] * path.is_file()
    if not archives:
        raise ModelError(
            f"There is no model at {path}. Run `rasa train`, and pass the models directory or a file in it."
        )
    # `rasa run` also selects the latest modification time.
    return max(archives, key=lambda archive: archive.stat().st_mtime)


def read_model_files(model: Path) -> dict[str, bytes]:
    """Return the bank's files and `METADATA_FILE` by name, in one pass over the archive.

    Rasa's own reader would take seconds to import.
    """
    from rasa_audio_intent.classification.bank import ARRAYS_FILE, TEXT_FILE

    try:
        with tarfile.open(model, "r:gz") as archive:
            members = ((PurePosixPath(member.name), member) for member in archive if member.isfile())
            files = {
                path.name: archive.extractfile(member).read()  # type: ignore[union-attr]
                for path, member in members
                if path.name in (TEXT_FILE, ARRAYS_FILE) or str(path) == METADATA_FILE
            }
    except (tarfile.TarError, EOFError, zlib.error, BadGzipFile) as error:
        raise ModelError(f"{model} is not a Rasa model, or is damaged ({error}).") from error
    if not files.keys() - {METADATA_FILE}:
        raise ModelError(
            f"{model} has no audio classifier. Add rasa_audio_intent.AudioIntentClassifier and run `rasa train`."
        )
    return files


def parse_bank(files: Mapping[str, bytes]) -> "ExampleBank":
    """Build the bank from the result of `read_model_files`."""
    from rasa_audio_intent.classification.bank import ExampleBank

    with tempfile.TemporaryDirectory() as directory:
        for name, data in files.items():
            Path(directory, name).write_bytes(data)
        return ExampleBank.load(Path(directory))


def load_bank(model: Path) -> "ExampleBank":
    return parse_bank(read_model_files(model))


def load_parser(model: Path) -> Callable[["AudioClip"], dict[str, Any]]:
    """Return a function that parses a clip with the model's full NLU pipeline, as the server does."""
    agent = load_agent(model)

    from rasa_audio_intent.components.agent import get_processor, parse_clip

    return partial(parse_clip, get_processor(agent))


def load_agent(model: Path, endpoints_path: Path | None = None) -> "Agent":
    """Of the endpoints, only the action server and the NLG server are used. Conversations stay in memory."""
    # Reject an invalid archive before importing Rasa, which takes seconds.
    read_model_files(model)
    # As `rasa` does, for a bot's custom components.
    sys.path.insert(1, os.getcwd())
    # Rasa's dependencies emit deprecation warnings, and reset the warning filters on import.
    with warnings.catch_warnings(record=True):
        from rasa.core.agent import Agent
        from rasa.utils.endpoints import read_endpoint_config
        from rasa.utils.log_utils import configure_structlog

        # At its default level, structlog prints every parse to stdout.
        configure_structlog(logging.WARNING)
        try:
            action, nlg = (read_endpoint_config(str(endpoints_path or ""), key) for key in ("action_endpoint", "nlg"))
            return Agent.load(model, action_endpoint=action, generator=nlg)
        except Exception as error:  # Rasa propagates any exception that a component or a damaged archive raises.
            raise _find_plugin_error(error) or ModelError(f"Can't load the model {model}: {error}") from error


def _find_plugin_error(error: BaseException | None) -> AudioIntentError | None:
    return error if error is None or isinstance(error, AudioIntentError) else _find_plugin_error(error.__cause__)
