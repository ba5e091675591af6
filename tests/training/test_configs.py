import argparse
import json
from dataclasses import asdict

import pytest

from rasa_audio_intent.cli import finetune, train_denoiser
from rasa_audio_intent.cli.config_arguments import build_config_from_arguments
from rasa_audio_intent.errors import OptionError
from rasa_audio_intent.options import build_config
from rasa_audio_intent.training.denoiser.config import DenoiserTrainingConfig
from rasa_audio_intent.training.finetuning.config import FinetuningConfig


@pytest.mark.parametrize(
    ("command", "flags", "config_class", "expected_json"),
    [
        (
            finetune,
            [],
            FinetuningConfig,
            '{"variant": "student-contrastive", "top_layers": 0, "text_encoder": "", "variations": 3, "epochs": 20, '
            '"batch_size": 32, "learning_rate": 1.0, "patience": 5, "temperature": 0.07, "temperature_as": "divisor", '
            '"precision": "float32", "seed": 0}',
        ),
        (
            train_denoiser,
            ["--speech", "speech", "--noise", "noise"],
            DenoiserTrainingConfig,
            '{"network": "filterbank", "loss": "recognition", "encoder": "openai/whisper-base.en", "start_from": "", '
            '"epochs": 30, "steps": 400, "batch_size": 96, "learning_rate": 1.0, "patience": 10, '
            '"precision": "float32", "seed": 0}',
        ),
    ],
)
def test_flags_produce_the_json_that_checkpoints_store(command, flags, config_class, expected_json):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    args = parser.parse_args([*flags, "--output", "output", "--learning-rate", "1"])
    assert json.dumps(asdict(build_config_from_arguments(args, config_class))) == expected_json


@pytest.mark.parametrize("config_class", [FinetuningConfig, DenoiserTrainingConfig])
@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"epochs": 0}, "'epochs' .* above 0, not 0"),
        ({"epochs": "3"}, "'epochs' must be an integer"),
        ({"learning_rate": float("nan")}, "'learning_rate' .* above 0, not nan"),
        ({"seed": -1}, "'seed' must be from 0 to 4294967295"),
        ({"precision": "float23"}, "Did you mean 'float32'"),
    ],
)
def test_invalid_value_raises_option_error(config_class, values, expected_message):
    with pytest.raises(OptionError, match=expected_message):
        build_config(config_class, values)


def test_only_contrastive_variants_require_two_clips_per_batch():
    assert build_config(FinetuningConfig, {"variant": "student", "batch_size": 1}).stages == ("teacher", "student")
    with pytest.raises(OptionError, match="'batch_size' must be 2 or more"):
        build_config(FinetuningConfig, {"batch_size": 1})
