"""Fine-tune the audio encoder on recordings, on a bot's synthesized examples, or on both.

The output directory is a valid `encoder` for AudioIntentClassifier. Rerun the same command to resume an interrupted
run.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rasa_audio_intent.errors import OptionError

if TYPE_CHECKING:
    from rasa_audio_intent.text.examples import Example
    from rasa_audio_intent.training.finetuning.pipeline import FinetuningReport

_HELP = {
    "variant": "a student is distilled from the teacher of the same name, which also receives the transcripts",
    "top_layers": "the number of encoder layers to train (default: half, or a third of Whisper's)",
    "text_encoder": "the teacher's frozen text model (default: BERT base, multilingual outside English)",
    "variations": "augmented copies of each clip, with random pitch, reverb, noise and telephone channel",
    "epochs": "the maximum number of epochs per network",
    "batch_size": "clips per batch",
    "learning_rate": "the initial learning rate of the encoder's layers",
    "patience": "stop after this many epochs without a lower validation loss",
    "temperature": "the temperature of the contrastive loss",
    "temperature_as": "whether the temperature divides cosines or multiplies dot products",
    "precision": "bfloat16 is faster on a GPU or a CPU with AVX-512 BF16 or AMX, and slower elsewhere",
    "seed": "determines the validation clips, the initial weights and the batches (default: 0)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Imported here because they load pydantic, which `rasa-audio --help` does not need.
    from rasa_audio_intent.cli.config_arguments import add_config_arguments
    from rasa_audio_intent.training.finetuning.config import FinetuningConfig

    parser.add_argument("--output", type=Path, required=True, metavar="DIRECTORY", help="a new or empty directory")
    parser.add_argument("--recordings", metavar="MANIFEST", help="labeled audio (default: the config's `recordings`)")
    parser.add_argument("--nlu", type=Path, metavar="PATH", help="a file or directory of Rasa examples, to synthesize")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a config.yml: its language, voices and models")
    parser.add_argument("--encoder", metavar="MODEL", help="the model to start from (default: the config's)")
    add_config_arguments(parser, FinetuningConfig, _HELP)


def run(args: argparse.Namespace) -> None:
    from rasa_audio_intent.cli.config import read_config
    from rasa_audio_intent.cli.config_arguments import build_config_from_arguments
    from rasa_audio_intent.options import Options
    from rasa_audio_intent.training.finetuning.config import FinetuningConfig

    config = build_config_from_arguments(args, FinetuningConfig)
    options = read_config(args.config)[0] if args.config else Options.from_config({})
    if args.encoder:
        options = replace(options, encoder=args.encoder, layer=None)
    options = replace(options, recordings=args.recordings or options.recordings)
    if not options.recordings and not args.nlu:
        raise OptionError("There is no training data. Pass --recordings, --nlu or both.")

    from rasa_audio_intent.training.finetuning.pipeline import finetune_encoder

    examples = _read_examples(args.nlu) if args.nlu else []
    _print_report(finetune_encoder(examples, options, config, args.output), args.output)


def _read_examples(path: Path) -> "list[Example]":
    from rasa.shared.exceptions import RasaException
    from rasa.shared.importers.rasa import RasaFileImporter

    from rasa_audio_intent.components.training_data import get_examples

    try:
        examples = get_examples(RasaFileImporter(training_data_paths=[str(path)]).get_nlu_data())
    except (RasaException, ValueError) as error:
        raise OptionError(f"Can't read the examples in {path}: {' '.join(str(error).split())}") from error
    if not examples:
        raise OptionError(
            f"There are no intent examples in {path}. Pass a bot's nlu.yml or its data directory. "
            "Rasa skips YAML files whose names do not end in .yml or .yaml, in lower case."
        )
    return examples


def _print_report(report: "FinetuningReport", output_directory: Path) -> None:
    print(f"Accuracy on {report.validation_clip_count} held-out clips, with {report.training_clip_count} in training:")
    accuracies = {"frozen encoder, nearest": report.frozen_accuracy}
    accuracies |= {
        f"fine-tuned, nearest, layer {layer}": accuracy for layer, accuracy in report.layer_accuracies.items()
    }
    accuracies |= {
        f"{variant}, its own softmax": accuracy for variant, accuracy in report.supervised_accuracies.items()
    }
    for name, accuracy in accuracies.items():
        print(f"  {name:<40}{accuracy:7.1%}")
    best_layer = max(report.layer_accuracies, key=report.layer_accuracies.__getitem__)
    if report.layer_accuracies[best_layer] > report.frozen_accuracy:
        print(
            f"To use it, set `encoder: {json.dumps(str(output_directory))}` and `layer: {best_layer}` "
            "on AudioIntentClassifier."
        )
    else:
        print(f"{output_directory} was written, but it did not outperform the frozen encoder on these clips.")
