"""The classifier's options, which the other components and the channels share, and the builder of every config."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import StrictBool, StrictFloat, StrictInt, StrictStr, ValidationError, validator
from pydantic.dataclasses import dataclass

from rasa_audio_intent.errors import OptionError, format_suggestion

Config = TypeVar("Config")

_ENGLISH_MODELS = ("openai/whisper-base.en", "sentence-transformers/all-mpnet-base-v2")
_MULTILINGUAL_MODELS = ("openai/whisper-base", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
# By pydantic's error type.
_TYPE_DESCRIPTIONS = {
    "type_error.float": "a number",
    "type_error.integer": "an integer",
    "type_error.str": "a string",
    "value_error.strictbool": "true or false",
}


def build_config(config_class: type[Config], values: Mapping[str, Any], owner: str = "") -> Config:
    """Build a pydantic dataclass from `values`. Raise `OptionError` for an unknown name or an invalid value.

    `owner` names the component in the error message. An `OptionError` from a validator of the class passes through.
    """
    owner_suffix = f" of {owner}" if owner else ""
    field_names = [field.name for field in fields(config_class)]  # type: ignore[arg-type]
    for name in values:
        if name not in field_names:
            raise OptionError(f"Unknown option {name!r}{owner_suffix}. {format_suggestion(name, field_names)}")
    try:
        return config_class(**values)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        value = values.get(name)
        if choices := get_choices(config_class).get(name):
            message = f"Unknown {name} {value!r}{owner_suffix}. {format_suggestion(value, choices)}"
        else:
            message = f"Option {name!r}{owner_suffix} {_describe_violation(error, name, value)}."
        raise OptionError(message) from error


def get_choices(config_class: type) -> dict[str, tuple[str, ...]]:
    """The valid values of each `Literal` field, by field name."""
    type_hints = get_type_hints(config_class)
    return {name: get_args(hint) for name, hint in type_hints.items() if get_origin(hint) is Literal}


def _describe_violation(error: ValidationError, name: str, value: Any) -> str:
    # A union type reports one error for each of its members.
    messages = {detail["type"]: detail["msg"] for detail in error.errors() if detail["loc"][0] == name}
    for error_type, message in messages.items():
        if error_type not in _TYPE_DESCRIPTIONS:
            return f"has the invalid value {value!r}: {message}"
    # "A number" includes the integers.
    if "type_error.float" in messages:
        messages.pop("type_error.integer", None)
    descriptions = [description for error_type, description in _TYPE_DESCRIPTIONS.items() if error_type in messages]
    return f"must be {' or '.join(descriptions)}, not {value!r}"


@dataclass(frozen=True)
class Options:
    """docs/options.md describes each field. An empty model name selects the default for the language."""

    language: StrictStr = "en"
    method: Literal["fused", "nearest", "linear", "tcn", "svm", "forest"] = "fused"
    encoder: StrictStr = ""
    layer: StrictInt | StrictStr | None = None
    recognizer: StrictStr = ""
    sentence_encoder: StrictStr = ""
    # An integer is not converted to a float, because bank.json and the training fingerprint store the value as is.
    rejection: StrictFloat | StrictInt = 0.5
    synthesizer: Literal["piper", "polly"] = "piper"
    voices: tuple[str, ...] = ()
    polly_region: StrictStr | None = None
    polly_engine: Literal["standard", "neural", "generative", "long-form"] = "neural"
    polly_fallback: StrictBool = True
    recordings: StrictStr | None = None
    noise_dir: StrictStr | None = None
    train_on: Literal["clean", "noisy", "enhanced", "mixed"] = "noisy"
    grid_search: StrictBool = False
    two_stage: StrictBool = False
    cache_dir: StrictStr | None = None

    @validator("rejection")
    def _check_rejection_range(cls, rejection: float) -> float:
        if not 0 <= rejection <= 1:
            raise OptionError(f"Option 'rejection' must be from 0 to 1, not {rejection}.")
        return rejection

    @validator("voices", pre=True)
    def _parse_voices(cls, value: Any) -> tuple[str, ...]:
        voices = [value] if isinstance(value, str) else value
        if not isinstance(voices, list | tuple) or not all(isinstance(voice, str) and voice for voice in voices):
            raise OptionError(f"Option 'voices' must be a list of names or paths, not {value!r}.")
        return tuple(dict.fromkeys(map(str, voices)))

    @classmethod
    def from_config(cls, config: Mapping[str, Any], language: str | None = None) -> "Options":
        """Validate a component's `config`. Its option `language` overrides the parameter, which is config.yml's."""
        # A null selects the default, but an unknown name is an error whatever its value.
        values = {name: value for name, value in config.items() if value is not None or name not in OPTION_NAMES}
        options = build_config(cls, {"language": language or "en", **values})
        whisper_model, sentence_model = _ENGLISH_MODELS if options.language_code == "en" else _MULTILINGUAL_MODELS
        return replace(
            options,
            encoder=options.encoder or whisper_model,
            recognizer=options.recognizer or whisper_model,
            sentence_encoder=options.sentence_encoder or sentence_model,
        )

    @property
    def language_code(self) -> str:
        """The language without its region: "pt" for "pt-BR"."""
        return self.language.replace("_", "-").split("-")[0].lower()


OPTION_NAMES = tuple(field.name for field in fields(Options))
CHOICES = get_choices(Options)
