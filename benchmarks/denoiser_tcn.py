"""The paper's train-by-test table for `method: tcn` on the digits suite.

Each model trains on the synthesized examples and on the digits of the words suite, which have other speakers. The
banks are cached in the results directory.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.denoiser_sounds import PAPER_SNRS_DB, add_noise, read_unseen_noises
from benchmarks.methods import build_folds, get_or_build_bank
from benchmarks.suites import add_suites_argument, get_results_directory
from benchmarks.tables import print_table
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.denoiser import Denoiser
from rasa_audio_intent.audio.vad import extract_speech
from rasa_audio_intent.classification.methods.tcn import TcnClassifier
from rasa_audio_intent.options import CHOICES, Options
from rasa_audio_intent.training.manifest import read_manifest


def build_test_sets(suites_directory: Path) -> dict[str, list[np.ndarray]]:
    clean_clips, noisy_clips = (
        [AudioClip.from_file(recording.path).samples for recording in read_manifest(suites_directory / "digits" / name)]
        for name in ("clean.csv", "noisy.csv")
    )
    noises, rng, denoiser = read_unseen_noises(suites_directory), np.random.default_rng(0), Denoiser()
    mixtures = [add_noise(samples, noises, rng.choice(PAPER_SNRS_DB), rng) for samples in clean_clips]
    test_sets = {"clean": clean_clips}
    for name, clips in {"noisy.csv": noisy_clips, "six levels": mixtures}.items():
        test_sets |= {name: clips, f"{name}, enhanced": list(map(denoiser.enhance_audio, clips))}
    return test_sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suites_argument(parser)
    parser.add_argument("--results", type=Path, help="default: a directory under benchmarks/results")
    args = parser.parse_args()
    args.results = args.results or get_results_directory("tcn", args.suites)
    [(training_recordings, _)] = build_folds(args.suites, "digits", "recordings")
    labels = [recording.intent for recording in read_manifest(args.suites / "digits" / "clean.csv")]
    test_sets = {
        name: [extract_speech(samples).samples for samples in clips]
        for name, clips in build_test_sets(args.suites).items()
    }
    rows = []
    for train_on in CHOICES["train_on"]:
        options = replace(Options.from_config({"method": "tcn"}), train_on=train_on)
        bank = get_or_build_bank(args.results / train_on, args.suites / "digits", options, training_recordings)
        classifier, intents = TcnClassifier(bank.method_arrays), np.array(bank.intents)
        predictions = (
            intents[[classifier.compute_probabilities(samples).argmax() for samples in clips]]
            for clips in test_sets.values()
        )
        rows.append([train_on, *(f"{100 * np.mean(predicted == labels):.1f}" for predicted in predictions)])
    print_table(["`train_on`", *test_sets], rows)


if __name__ == "__main__":
    main()
