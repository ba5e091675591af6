"""The settings of a fine-tuning. The CLI reads its defaults from this module, without importing torch."""

from math import inf
from typing import Literal

from pydantic import StrictFloat, StrictInt, StrictStr, validator
from pydantic.dataclasses import dataclass
from pydantic.fields import ModelField

from rasa_audio_intent.errors import OptionError

Variant = Literal["audio-only", "teacher", "teacher-contrastive", "student", "student-contrastive"]


@dataclass(frozen=True)
class FinetuningConfig:
    """`rasa-audio finetune --help` describes each field. Checkpoints store the names and the values."""

    variant: Variant = "student-contrastive"
    top_layers: StrictInt = 0
    text_encoder: StrictStr = ""
    variations: StrictInt = 3
    epochs: StrictInt = 20
    batch_size: StrictInt = 32
    learning_rate: StrictFloat | StrictInt = 1e-4
    patience: StrictInt = 5
    temperature: StrictFloat | StrictInt = 0.07
    temperature_as: Literal["divisor", "multiplier"] = "divisor"
    precision: Literal["float32", "bfloat16"] = "float32"
    seed: StrictInt = 0

    @validator("epochs", "batch_size", "learning_rate", "patience", "temperature")
    def _check_positive(cls, value: float, field: ModelField) -> float:
        if not 0 < value < inf:
            raise OptionError(f"Option {field.name!r} must be finite and above 0, not {value}.")
        return value

    @validator("top_layers", "variations", "seed")
    def _check_uint32_range(cls, value: int, field: ModelField) -> int:
        if not 0 <= value < 2**32:
            raise OptionError(f"Option {field.name!r} must be from 0 to {2**32 - 1}, not {value}.")
        return value

    def __post_init_post_parse__(self) -> None:
        if self.is_contrastive and self.batch_size < 2:
            raise OptionError("The contrastive loss compares the clips of a batch, so 'batch_size' must be 2 or more.")

    @property
    def requires_text(self) -> bool:
        return self.variant != "audio-only"

    @property
    def is_contrastive(self) -> bool:
        return self.variant.endswith("-contrastive")

    @property
    def stages(self) -> tuple[Variant, ...]:
        """The variants to train, in order: a student follows its teacher."""
        if self.variant.startswith("student"):
            return "teacher-contrastive" if self.is_contrastive else "teacher", self.variant
        return (self.variant,)
