"""Speech quality before and after the denoiser: the suites' clean clips in unseen noise at the paper's six SNRs."""

import argparse

import numpy as np

from benchmarks.denoiser_sounds import PAPER_SNRS_DB, add_noise, read_unseen_noises
from benchmarks.suites import SUITES, add_suites_argument
from benchmarks.tables import print_table
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.denoiser import Denoiser
from rasa_audio_intent.evaluation.speech_quality import compute_quality_scores
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.training.manifest import read_manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suites_argument(parser)
    parser.add_argument("--model")
    parser.add_argument("--clips", type=int, default=40, help="from each suite, each mixed at every SNR")
    args = parser.parse_args()
    denoiser, noises, rng = Denoiser(args.model), read_unseen_noises(args.suites), np.random.default_rng(0)
    clips = []
    for suite in SUITES:
        recordings = read_manifest(args.suites / suite / "clean.csv")
        clips += [
            AudioClip.from_file(recordings[index].path).samples
            for index in rng.permutation(len(recordings))[: args.clips]
        ]
    score_pairs = []
    for clean in track_progress(clips, "Scoring"):
        for snr_db in PAPER_SNRS_DB:
            noisy = add_noise(clean, noises, snr_db, rng)
            before, after = (
                compute_quality_scores(clean, noisy),
                compute_quality_scores(clean, denoiser.enhance_audio(noisy)),
            )
            score_pairs.append([(before[name], after[name]) for name in before])
    pairs = np.reshape(score_pairs, (len(clips), len(PAPER_SNRS_DB), len(before), 2))
    # A clip counts for a measure only if it has a score both before and after.
    pairs[np.isnan(pairs).any(axis=3)] = np.nan
    means = {f"{snr_db} dB": scores for snr_db, scores in zip(PAPER_SNRS_DB, np.nanmean(pairs, axis=0))}
    means["mean"] = np.mean(list(means.values()), axis=0)
    rows = [
        [title, *(f"{before_score:.2f} → {after_score:.2f}" for before_score, after_score in row)]
        for title, row in means.items()
    ]
    rows.append(["gain", *(f"{after_score - before_score:+.3f}" for before_score, after_score in means["mean"])])
    rows.append(["mixtures scored", *map(str, np.isfinite(pairs[..., 0]).sum(axis=(0, 1)))])
    print_table(["SNR", *before], rows)
    unchanged_fraction = np.mean([denoiser.enhance_audio(clean) is clean for clean in clips])
    print(f"\nClean clips returned unchanged: {unchanged_fraction:.0%}")


if __name__ == "__main__":
    main()
