"""Evaluate a model on labeled recordings, or on synthetic speech if there are none.

Prints a summary, and writes audio_report.json and audio_report.html.
"""

import argparse
import json
import sys
from contextlib import suppress
from pathlib import Path

from rasa_audio_intent.cli.models import add_model_argument, find_model, load_bank, load_parser
from rasa_audio_intent.errors import OptionError
from rasa_audio_intent.runtime.directories import create_untracked_directory

_DEFAULT_OUTPUT_DIRECTORY = Path("results")
_SIMILAR_PAIR_COUNT = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument(
        "manifest",
        nargs="?",
        type=Path,
        metavar="MANIFEST",
        help="a CSV file with the columns path and intent, or a directory with a subdirectory per intent",
    )
    parser.add_argument(
        "--out", type=Path, default=_DEFAULT_OUTPUT_DIRECTORY, metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument(
        "--fail-under", type=parse_percentage, default=0, metavar="PERCENT", help="exit with 1 if the accuracy is lower"
    )
    parser.add_argument("--voice", help="without a manifest, the test voice, which is excluded from the bank")


def parse_percentage(text: str) -> float:
    # A fraction such as 0.9 almost certainly means 90%, and as a percentage it would pass every model.
    with suppress(ValueError):
        if 1 < (percent := float(text.removesuffix("%"))) <= 100:
            return percent
    raise argparse.ArgumentTypeError(f"expected a percentage above 1 and up to 100, such as 90, not {text}")


def run(args: argparse.Namespace) -> int:
    from rasa_audio_intent.classification.predictor import IntentPredictor
    from rasa_audio_intent.evaluation.held_out import run_held_out_test
    from rasa_audio_intent.evaluation.metrics import compute_metrics
    from rasa_audio_intent.evaluation.report import format_summary, render_html_report
    from rasa_audio_intent.evaluation.results import PredictionRecord
    from rasa_audio_intent.evaluation.runner import build_recorded_cases, run_cases
    from rasa_audio_intent.training.manifest import read_manifest

    if args.manifest and args.voice:
        raise OptionError("--voice applies only to a test without recordings. Omit either --voice or the manifest.")
    model = find_model(args.model)
    bank = load_bank(model)
    cases = args.manifest and build_recorded_cases(read_manifest(args.manifest), bank.intents)
    if args.out == _DEFAULT_OUTPUT_DIRECTORY:
        create_untracked_directory(args.out)
    args.out.mkdir(parents=True, exist_ok=True)
    if cases:
        parse_clip = load_parser(model)
        results = run_cases(cases, lambda clip: PredictionRecord.from_parse(parse_clip(clip)))
        synthetic, similar_pairs = None, []
    else:
        test = run_held_out_test(bank, args.voice)
        results, synthetic = test.results, {"voice": test.voice, "untested_intents": test.untested_intents}
        similar_pairs = IntentPredictor(bank).list_similar_intents()[:_SIMILAR_PAIR_COUNT]
    metrics = {
        "model": model.name,
        "manifest": args.manifest and str(args.manifest),
        "synthetic": synthetic,
        "synthesizer": {"configured": bank.options.synthesizer, "trained_with": bank.synthesizer},
        "rejection": bank.options.rejection,
        "sound_alike": [{"intents": pair, "score": float(similarity)} for *pair, similarity in similar_pairs],
        **compute_metrics(results),
    }
    (args.out / "audio_report.json").write_text(json.dumps(metrics, indent=1))
    (html_path := args.out / "audio_report.html").write_text(render_html_report(metrics, results), "utf-8", "replace")
    print(f"{format_summary(metrics)}\n{bank.describe_synthesizer()}")
    print(f"Report: {html_path} and {html_path.with_suffix('.json')}")
    if 100 * metrics["accuracy"]["count"] < args.fail_under * metrics["accuracy"]["of"]:
        print(f"The accuracy is under {args.fail_under:g}%.", file=sys.stderr)
        return 1
    return 0
