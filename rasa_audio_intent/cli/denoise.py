"""Remove the noise from a recording.

With a clean reference, print SI-SDR, STOI and fwSNRseg before and after; with `pesq` installed, also PESQ,
CSIG, CBAK and COVL.
"""

import argparse
from math import isnan
from pathlib import Path

from rasa_audio_intent.errors import AudioError, OptionError

MAX_SECONDS = 3600.0
# PESQ's code has fixed-size utterance buffers, which overflow on a long recording.
MAX_SCORED_SECONDS = 30.0
_FORMATS = {".wav": "WAV", ".flac": "FLAC", ".ogg": "OGG", ".mp3": "MP3"}
# Lossy formats pad the end.
_DURATION_TOLERANCE_SECONDS = 0.2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="an audio file of up to an hour")
    parser.add_argument("output", type=Path, help=f"the 16 kHz mono file to write: {', '.join(_FORMATS)}")
    parser.add_argument("--model", metavar="DIR", help="from train-denoiser (default: the shipped weights)")
    parser.add_argument(
        "--mix-back", type=float, default=0.0, metavar="FRACTION", help="minimum fraction of the input to keep, 0 to 1"
    )
    parser.add_argument("--reference", type=Path, metavar="FILE", help="the same speech without noise, up to 30 s")
    parser.add_argument("--spectrograms", type=Path, metavar="PNG", help="plot the audio before and after")


def run(args: argparse.Namespace) -> None:
    from rasa_audio_intent.audio.clip import AudioClip
    from rasa_audio_intent.audio.denoiser import Denoiser
    from rasa_audio_intent.runtime.cache import write_atomically

    _check_outputs(args)
    denoiser = Denoiser(args.model, args.mix_back)
    noisy = AudioClip.from_file(args.input, MAX_SECONDS)
    reference = args.reference and AudioClip.from_file(args.reference, MAX_SCORED_SECONDS)
    if reference and abs(reference.seconds - noisy.seconds) > _DURATION_TOLERANCE_SECONDS:
        raise AudioError(
            f"The reference lasts {reference.seconds:.1f} s and the input {noisy.seconds:.1f} s. "
            "They must hold the same speech at the same times."
        )
    clips = {"before": noisy.samples, "after": denoiser.enhance_audio(noisy.samples)}
    write_atomically(args.output, AudioClip(clips["after"]).to_bytes(_FORMATS[args.output.suffix.lower()]))
    print(f"Wrote {args.output}" + (" unchanged: the input is clean." if clips["after"] is noisy.samples else "."))
    if args.spectrograms:
        from rasa_audio_intent.evaluation.spectrograms import save_spectrograms

        save_spectrograms(clips | ({"reference": reference.samples} if reference else {}), args.spectrograms)
    if reference:
        from rasa_audio_intent.evaluation.speech_quality import compute_quality_scores

        sample_count = min(len(reference.samples), len(noisy.samples))
        before, after = (
            compute_quality_scores(reference.samples[:sample_count], samples[:sample_count])
            for samples in clips.values()
        )
        print(f"{'':10}{'before':>8}{'after':>8}")
        for name in before:
            print(f"{name:10}{_format_score(before[name])}{_format_score(after[name])}")


def _check_outputs(args: argparse.Namespace) -> None:
    if args.output.suffix.lower() not in _FORMATS:
        raise OptionError(f"The output's name must end in one of {', '.join(_FORMATS)}, but it is {args.output}.")
    used_paths = [path for path in (args.input, args.reference) if path]
    for path in filter(None, (args.output, args.spectrograms)):
        if path.resolve() in [other.expanduser().resolve() for other in used_paths]:
            raise OptionError(f"{path} is named twice, and would be overwritten. Choose another name.")
        used_paths.append(path)


def _format_score(score: float) -> str:
    return f"{'-':>8}" if isnan(score) else f"{score:8.2f}"
