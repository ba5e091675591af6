"""The `rasa-audio` command. Each subcommand is a module that defers its slow imports to `run`."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from rasa_audio_intent.errors import AudioIntentError

COMMANDS = ("classify", "evaluate", "test", "download", "finetune", "train-denoiser", "denoise")
# 1 is reserved for a failed check, such as `evaluate --fail-under`.
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    args = _build_parser(sys.argv[1:] if argv is None else argv).parse_args(argv)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rasa_audio_intent").setLevel(logging.INFO)
    try:
        return args.run(args) or 0
    except (AudioIntentError, OSError) as error:
        report_error(error)
        return EXIT_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def report_error(error: Exception) -> None:
    print(f"rasa-audio: {error}", file=sys.stderr)


def _build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rasa-audio", description="Run, evaluate and tune a Rasa bot that takes audio input."
    )
    parser.add_argument("--version", action="version", version=version("rasa-audio-intent"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # If `argv` names a command, import only that command's module.
    for name in [name for name in COMMANDS if name in argv[:1]] or COMMANDS:
        module = import_module(f"{__name__}.{name.replace('-', '_')}")
        description = module.__doc__ or ""
        command = commands.add_parser(name, help=description.partition("\n")[0], description=description)
        # The top-level help shows no command's arguments, and some of them need slow imports.
        if name in argv[:1]:
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
