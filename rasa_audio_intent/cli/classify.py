"""Classify audio files with a trained model.

Prints the intent, its confidence, the transcript, the entities, the alternatives and the nearest examples of each.
"""

import argparse
import json
from pathlib import Path

from rasa_audio_intent.cli import EXIT_ERROR, report_error
from rasa_audio_intent.cli.models import add_model_argument, find_model, load_parser
from rasa_audio_intent.errors import AudioError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="WAV, FLAC, Ogg, MP3, M4A or WebM")
    parser.add_argument("--json", action="store_true", help="print Rasa's parse and the path, one line per file")


def run(args: argparse.Namespace) -> int:
    from rasa_audio_intent.audio.clip import AudioClip
    from rasa_audio_intent.evaluation.parse_format import format_parse

    model, parse_clip, exit_code = find_model(args.model), None, 0
    for path in args.files:
        try:
            clip = AudioClip.from_file(path)
        except AudioError as error:
            exit_code = EXIT_ERROR
            report_error(error)
            if args.json:
                print(json.dumps({"path": str(path), "error": str(error)}), flush=True)
            continue
        # Loaded lazily, so that a mistyped path is reported immediately.
        parse_clip = parse_clip or load_parser(model)
        parse = {"path": str(path), **parse_clip(clip)}
        print(json.dumps(parse) if args.json else "\n".join([str(path), *format_parse(parse)]), flush=True)
    return exit_code
