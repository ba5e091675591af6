"""Download and export the models that a config or a trained model needs, for an offline server.

Prints the directories to copy to that server.
"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from rasa_audio_intent.cli.config import read_config
from rasa_audio_intent.cli.models import METADATA_FILE, find_model, parse_bank, read_model_files

if TYPE_CHECKING:
    from rasa_audio_intent.options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        type=Path,
        default=Path("config.yml"),
        metavar="CONFIG_OR_MODEL",
        help="a config file, a trained model or a directory of models (default: %(default)s)",
    )
    parser.add_argument(
        "--voice", action="append", default=[], help="another Piper voice, such as a channel's; may be repeated"
    )


def run(args: argparse.Namespace) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    from rasa_audio_intent.classification.predictor import download_models
    from rasa_audio_intent.runtime.cache import CACHE_DIR_VARIABLE, Cache
    from rasa_audio_intent.tts.factory import fetch_voices

    is_model = args.source.is_dir() or args.source.name.endswith(".tar.gz")
    options, components = _read_model(find_model(args.source)) if is_model else read_config(args.source)
    fetch_voices(options, args.voice)
    download_models(options, any(name.endswith("AudioTranscriber") for name in components))
    print("Ready. For a server with no network, copy these directories with their links, and set there:")
    print(f"  HF_HUB_CACHE={HF_HUB_CACHE}")
    print(f"  {'cache_dir: ' if options.cache_dir else f'{CACHE_DIR_VARIABLE}='}{Cache(options.cache_dir).directory}")


def _read_model(model: Path) -> tuple["Options", list[str]]:
    """Return the classifier's options and the class paths of the model's prediction graph."""
    files = read_model_files(model)
    metadata = json.loads(files[METADATA_FILE])
    return parse_bank(files).options, [node["uses"] for node in metadata["predict_schema"]["nodes"].values()]
