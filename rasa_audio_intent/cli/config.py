"""Reads a bot's config.yml and credentials.yml for a command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from rasa_audio_intent.errors import OptionError

if TYPE_CHECKING:
    from rasa_audio_intent.calls.settings import CallSettings
    from rasa_audio_intent.options import Options

CHANNEL_CLASS_NAMES = {"audio": "AudioInput", "twilio_stream": "TwilioStreamInput", "audiosocket": "AudioSocketInput"}
_YAML_NULLS = ("", "~", "null")
_CLASSIFIER_NAME = "AudioIntentClassifier"


def read_config(path: Path) -> tuple["Options", list[str]]:
    """Return the classifier's options and the names of all components."""
    from rasa.shared.exceptions import RasaException
    from rasa.shared.utils.io import read_model_configuration

    from rasa_audio_intent.options import Options

    if not path.is_file():
        raise OptionError(f"There is no file {path}. Pass the path of the bot's config.yml.")
    try:
        config = read_model_configuration(path)
    except RasaException as error:
        raise OptionError(f"{path} is not a Rasa config: {' '.join(str(error).split())}") from error
    pipeline = {str(entry.pop("name", "")): entry for entry in config.get("pipeline") or []}
    for name, component_config in pipeline.items():
        if name.endswith(_CLASSIFIER_NAME):
            return Options.from_config(component_config, config.get("language")), list(pipeline)
    raise OptionError(f"{path} has no rasa_audio_intent.{_CLASSIFIER_NAME} in its pipeline. Add it.")


def read_call_settings(path: Path | None, channel_name: str) -> "CallSettings":
    """Return the call settings in the channel's entry. Its secrets are ignored, so their variables need not be set."""
    from pydantic import ValidationError
    from ruamel.yaml import YAML, YAMLError

    from rasa_audio_intent.calls.settings import CallSettings

    try:
        # Rasa patches the other loaders to expand every variable. This one returns strings, which pydantic converts.
        entries = YAML(typ="base", pure=True).load(path) if path else None
        entry = (entries or {}).get(f"rasa_audio_intent.{CHANNEL_CLASS_NAMES[channel_name]}") or {}
        return CallSettings.parse_obj(
            {
                key: os.path.expandvars(value) if isinstance(value, str) else value
                for key, value in entry.items()
                if key in CallSettings.__fields__ and value not in _YAML_NULLS
            }
        )
    except (YAMLError, ValidationError, AttributeError) as error:
        raise OptionError(f"{path} has invalid call settings: {' '.join(str(error).split())}") from error
