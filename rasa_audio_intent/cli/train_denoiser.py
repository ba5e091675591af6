"""Train a denoiser on your own speech and noise.

The output directory is a valid `model` for AudioDenoiser. Rerun the same command to resume an interrupted run.
"""

import argparse
from pathlib import Path

_HELP = {
    "network": "`waveform` is the paper's architecture; `filterbank` is three times faster",
    "loss": "`features` adds Whisper's encoder to `signal`, and `recognition` its decoder too; `mse` is the paper's",
    "encoder": "the Whisper model that the `features` and `recognition` losses use",
    "start_from": "the output directory of an earlier training, whose weights initialize the network",
    "epochs": "the maximum number of epochs",
    "steps": "batches per epoch",
    "batch_size": "examples per batch",
    "learning_rate": "the initial learning rate",
    "patience": "stop after this many epochs without a lower validation loss",
    "precision": "bfloat16 is faster on a GPU or a CPU with AVX-512 BF16 or AMX, and slower elsewhere",
    "seed": "determines the initial weights and all mixtures",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Imported here because they load pydantic, which `rasa-audio --help` does not need.
    from rasa_audio_intent.cli.config_arguments import add_config_arguments
    from rasa_audio_intent.training.denoiser.config import DenoiserTrainingConfig

    parser.add_argument("--speech", type=Path, nargs="+", required=True, metavar="DIRECTORY", help="clean speech")
    parser.add_argument(
        "--noise", type=Path, nargs="+", required=True, metavar="DIRECTORY", help="noise without speech"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIRECTORY")
    add_config_arguments(parser, DenoiserTrainingConfig, _HELP)


def run(args: argparse.Namespace) -> None:
    from rasa_audio_intent.cli.config_arguments import build_config_from_arguments
    from rasa_audio_intent.training.denoiser.config import DenoiserTrainingConfig

    config = build_config_from_arguments(args, DenoiserTrainingConfig)

    from rasa_audio_intent.training.denoiser.pipeline import train_denoiser

    losses = [epoch.validation_loss for epoch in train_denoiser(args.speech, args.noise, args.output, config)]
    print(f"Kept epoch {losses.index(min(losses)) + 1} of {len(losses)}, with a validation loss of {min(losses):.4f}.")
    print(f"To use it, set `model: {args.output}` on rasa_audio_intent.AudioDenoiser.")
