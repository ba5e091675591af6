"""The settings of a denoiser training. The CLI reads its defaults from this module, without importing torch."""

from typing import Literal

from pydantic import StrictFloat, StrictInt, StrictStr, validator
from pydantic.dataclasses import dataclass
from pydantic.fields import ModelField

from rasa_audio_intent.errors import OptionError


@dataclass(frozen=True)
class DenoiserTrainingConfig:
    """`rasa-audio train-denoiser --help` describes each field. Checkpoints and recipe.json store all of them."""

    network: Literal["filterbank", "waveform"] = "filterbank"
    loss: Literal["recognition", "features", "signal", "mse"] = "recognition"
    encoder: StrictStr = "openai/whisper-base.en"
    start_from: StrictStr = ""
    epochs: StrictInt = 30
    steps: StrictInt = 400
    batch_size: StrictInt = 96
    learning_rate: StrictFloat | StrictInt = 3e-3
    patience: StrictInt = 10
    precision: Literal["float32", "bfloat16"] = "float32"
    seed: StrictInt = 0

    @validator("epochs", "steps", "batch_size", "learning_rate", "patience")
    def _check_positive(cls, value: float, field: ModelField) -> float:
        if not value > 0:
            raise OptionError(f"Option {field.name!r} must be above 0, not {value}.")
        return value

    @validator("seed")
    def _check_seed_range(cls, seed: int) -> int:
        if not 0 <= seed < 2**32:
            raise OptionError(f"Option 'seed' must be from 0 to {2**32 - 1}, not {seed}.")
        return seed
