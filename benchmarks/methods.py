"""Accuracy, latency and size of every `method` on the digits and words suites.

Banks and accuracies are cached in the results directory, so a second run only measures latency and memory.
Delete a method's subdirectory to train it again.
"""

import argparse
import csv
import json
import multiprocessing
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.suites import add_suites_argument, get_results_directory, read_examples
from benchmarks.tables import print_table
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.bank import TEXT_FILE, ExampleBank
from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.evaluation.results import CaseResult, EvaluationCase, PredictionRecord
from rasa_audio_intent.options import CHOICES, Options
from rasa_audio_intent.runtime.cache import write_atomically
from rasa_audio_intent.training.manifest import Recording, read_manifest

SUITES = ("digits", "words")
SOURCES = ("text", "recordings")
CONDITIONS = ("clean", "noisy")
# The defaults of Rasa's FallbackClassifier.
CONFIDENCE_THRESHOLD, AMBIGUITY_THRESHOLD = 0.3, 0.1
TIMED_CLIP_COUNT = 60


def build_folds(suites_directory: Path, suite: str, source: str) -> list[tuple[list[Recording], np.ndarray]]:
    """Return (training recordings, indices of the test clips) for each fold.

    digits trains on the digits in the words suite, which have other speakers. No other suite covers words, so it uses
    two-fold cross-validation.
    """
    recordings = read_manifest(suites_directory / suite / "clean.csv")
    all_indices = np.arange(len(recordings))
    if source == "text":
        return [([], all_indices)]
    if suite == "digits":
        intents = {recording.intent for recording in recordings}
        word_recordings = read_manifest(suites_directory / "words" / "clean.csv")
        return [([recording for recording in word_recordings if recording.intent in intents], all_indices)]
    order = np.argsort([recording.intent for recording in recordings], kind="stable")
    return [([recordings[index] for index in order[fold::2]], order[1 - fold :: 2]) for fold in (0, 1)]


def evaluate_recording(predictor: IntentPredictor, recording: Recording) -> CaseResult:
    """Predict the intent, and apply FallbackClassifier's thresholds without loading Rasa."""
    case = EvaluationCase.from_recording(recording)
    prediction = predictor.predict_audio(ClipAnalysis(case.load_clip()))
    if not prediction.rejection:
        # A clip that matches a recording has only that intent in its ranking.
        confidence, second_confidence, *_ = (*(probability for _, probability in prediction.ranking), 0.0)
        if confidence < CONFIDENCE_THRESHOLD or confidence - second_confidence < AMBIGUITY_THRESHOLD:
            prediction = replace(prediction, rejection="low_confidence")
    return CaseResult(case, PredictionRecord.from_prediction(prediction))


def get_or_build_bank(directory: Path, suite: Path, options: Options, recordings: list[Recording]) -> ExampleBank:
    if not (directory / TEXT_FILE).exists():
        directory.mkdir(parents=True, exist_ok=True)
        if recordings:
            options = replace(options, recordings=str(directory / "recordings.csv"))
            rows = [(recording.path.resolve(), recording.intent) for recording in recordings]
            with (directory / "recordings.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("path", "intent"), *rows])
        build_bank(read_examples(suite / "nlu.yml"), options).save(directory)
    return ExampleBank.load(directory)


def evaluate_fold(
    directory: Path, suite: Path, method: str, recordings: list[Recording], test_indices: np.ndarray
) -> dict[str, list[bool]]:
    """Return, for each condition, whether each test clip was classified correctly."""
    if not (cache_path := directory / "marks.json").exists():
        options = Options.from_config({"method": method})
        predictor = IntentPredictor(get_or_build_bank(directory, suite, options, recordings))
        correctness = {}
        for condition in CONDITIONS:
            manifest = read_manifest(suite / f"{condition}.csv")
            correctness[condition] = [
                evaluate_recording(predictor, manifest[index]).is_correct for index in test_indices
            ]
        write_atomically(cache_path, json.dumps(correctness).encode())
    return json.loads(cache_path.read_bytes())


def measure_accuracy(args: argparse.Namespace, method: str, suite: str, source: str) -> str:
    """Return the table cell "clean / noisy", in percent."""
    fold_results = [
        evaluate_fold(args.results / method / f"{suite}-{source}-{index}", args.suites / suite, method, *fold)
        for index, fold in enumerate(build_folds(args.suites, suite, source))
    ]
    accuracies = (np.concatenate([result[condition] for result in fold_results]).mean() for condition in CONDITIONS)
    return " / ".join(f"{100 * accuracy:.1f}" for accuracy in accuracies)


def measure_costs(bank_directory: Path, manifest: Path) -> list[str]:
    """Return table cells: median latency from a decoded clip to its intent, bank size, and this process's memory."""
    predictor, latencies_seconds = IntentPredictor(ExampleBank.load(bank_directory)), []
    predictor.warm_up()
    for recording in read_manifest(manifest)[:TIMED_CLIP_COUNT]:
        clip = AudioClip.from_file(recording.path)
        start_time = time.perf_counter()
        predictor.predict_audio(ClipAnalysis(clip))
        latencies_seconds.append(time.perf_counter() - start_time)
    bank_bytes = sum(file.stat().st_size for file in bank_directory.glob("bank.*"))
    memory_bytes = psutil.Process().memory_info().rss
    return [f"{1000 * np.median(latencies_seconds):.1f}", f"{bank_bytes / 1e6:.1f}", f"{memory_bytes / 1e6:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suites_argument(parser)
    parser.add_argument("--methods", nargs="+", choices=CHOICES["method"], default=CHOICES["method"])
    parser.add_argument("--results", type=Path, help="default: a directory under benchmarks/results")
    args = parser.parse_args()
    args.results = args.results or get_results_directory("methods", args.suites)
    columns = [(suite, source) for source in SOURCES for suite in SUITES]
    rows = {method: [measure_accuracy(args, method, *column) for column in columns] for method in args.methods}
    header = ["`method`", *(f"{suite}, {source}" for suite, source in columns), "median ms", "bank MB", "memory MB"]
    for method, cells in rows.items():
        # A new process, so that the memory measurement covers only this method.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            cells += pool.apply(
                measure_costs, (args.results / method / "words-text-0", args.suites / "words/clean.csv")
            )
    print_table(header, ([f"`{method}`", *cells] for method, cells in rows.items()))


if __name__ == "__main__":
    main()
