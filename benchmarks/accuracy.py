"""Scores every manifest of a suite through `rasa train`, `rasa run` and HTTP.

    python -m benchmarks.accuracy SUITE [--denoiser] [--option KEY=VALUE ...]
    python -m benchmarks.accuracy SUITE --cascade base.en [--hotwords]

A clip of answers.csv is sent as the answer to its slot's question, and is scored on the slot's value.
"""

import argparse
import json
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from statistics import mean, median
from typing import Any

import yaml

from benchmarks.bots import (
    FALLBACK_CLASSIFIER,
    build_argument_parser,
    build_plugin_pipeline,
    build_text_pipeline,
    get_or_train_model,
)
from benchmarks.scoring import ClipScore, score_recording
from benchmarks.tables import print_table
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.training.manifest import read_manifest
from tests.channels.server import serve_model

# Its clips have no intent: they only test barge-in.
_SKIPPED_MANIFEST = "backchannels"
_HEADER = ["manifest", "clips", "correct, %", "wrong, %", "confident, %", "correct when confident, %", "median ms"]


def summarize_scores(scores: Sequence[ClipScore]) -> list[str]:
    """Return the table cells after the manifest's name."""
    confident_scores = [score for score in scores if score.is_confident]
    columns = (
        [score.is_correct for score in scores],
        [score.is_accepted and not score.is_correct for score in scores],
        [score.is_confident for score in scores] * bool(confident_scores),
        [score.is_correct for score in confident_scores],
    )
    percentages = (f"{100 * mean(flags):.1f}" if flags else "" for flags in columns)
    return [str(len(scores)), *percentages, f"{median(score.latency_ms for score in scores):.0f}"]


def build_pipeline(args: argparse.Namespace) -> list[dict[str, Any]]:
    nlu_path = (args.suite / "nlu.yml").resolve()
    text_pipeline = build_text_pipeline(args.suite)
    if args.cascade:
        config = {"model_size": args.cascade, "use_hotwords": args.hotwords, "nlu_path": str(nlu_path)}
        return [
            {"name": "benchmarks.cascade.CascadeTranscriber", **config},
            *text_pipeline,
            FALLBACK_CLASSIFIER,
        ]
    options = {key: yaml.safe_load(value) for key, _, value in (option.partition("=") for option in args.option)}
    return build_plugin_pipeline(text_pipeline, options, args.denoiser)


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("--denoiser", action="store_true", help="put AudioDenoiser first in the pipeline")
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="of AudioIntentClassifier")
    parser.add_argument("--cascade", metavar="SIZE", help="score faster-whisper of this size, such as base.en, instead")
    parser.add_argument("--hotwords", action="store_true", help="give the cascade the bot's values as hotwords")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the table's rows as JSON")
    args = parser.parse_args()
    if (args.denoiser or args.option) if args.cascade else args.hotwords:
        parser.error("--hotwords applies only with --cascade, and --denoiser and --option only without it")
    try:
        paths = [path for path in sorted(args.suite.glob("*.csv")) if path.stem != _SKIPPED_MANIFEST]
        manifests = {path: read_manifest(path) for path in paths}
    except AudioIntentError as error:
        raise SystemExit(str(error)) from error
    if not (manifests and (args.suite / "nlu.yml").is_file()):
        parser.error(f"{args.suite} must hold nlu.yml and at least one manifest, such as clean.csv")
    rows = []
    with serve_model(get_or_train_model(args.suite, build_pipeline(args), use_suite_domain=True)) as server:
        for path, recordings in manifests.items():
            scores = [score_recording(server, path, entry) for entry in track_progress(recordings, path.name)]
            for name, is_in_scope in (path.stem, True), (f"{path.stem}, to reject", False):
                group = list(
                    compress(scores, ((entry.intent != FALLBACK_INTENT) == is_in_scope for entry in recordings))
                )
                rows += [[name, *summarize_scores(group)]] if group else []
    print_table(_HEADER, rows)
    if args.json:
        args.json.write_text(json.dumps([dict(zip(_HEADER, row)) for row in rows], indent=1))


if __name__ == "__main__":
    main()
