"""Locates the evaluation suites, and reads their text examples without importing Rasa, which is slow."""

import argparse
from pathlib import Path

import yaml

from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.text.examples import Example

SUITES = ("digits", "words", "assistant", "orders")
RESULTS_DIRECTORY = Path(__file__).parent / "results"
SYNTHETIC_SUITES_DIRECTORY = RESULTS_DIRECTORY / "synthetic"


def add_suites_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--suites",
        type=parse_directory,
        default=str(SYNTHETIC_SUITES_DIRECTORY),
        metavar="DIR",
        help="the directory that holds the suites (default: the synthetic ones)",
    )


def parse_directory(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(
            f"there is no directory {text}. `python -m benchmarks.generate_suites` writes the synthetic suites."
        )
    return Path(text)


def get_results_directory(benchmark_name: str, source_directory: Path) -> Path:
    """Return where to cache what is computed from `source_directory`, which no other source shares."""
    source = source_directory.resolve()
    return RESULTS_DIRECTORY / benchmark_name / f"{source.name}-{compute_digest(str(source))[:8]}"


def read_examples(nlu_path: Path) -> list[Example]:
    """The file must have no entity annotations."""
    blocks = yaml.safe_load(nlu_path.read_text())["nlu"]
    return [Example(line[2:], block["intent"]) for block in blocks for line in block["examples"].splitlines()]
