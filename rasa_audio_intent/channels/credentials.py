"""Validates a channel's entry in credentials.yml. docs/channels.md and docs/calls.md describe the keys."""

from typing import Any, TypeVar

from pydantic import ValidationError
from rasa.shared.exceptions import RasaException

from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.errors import OptionError, format_suggestion

Settings = TypeVar("Settings", bound=CallSettings)


class CredentialsError(OptionError, RasaException):
    """Rasa prints a `RasaException` as one line, without a traceback."""


def parse_credentials(settings_class: type[Settings], channel_class_name: str, credentials: Any) -> Settings:
    location = f"credentials.yml, rasa_audio_intent.{channel_class_name}"
    if not isinstance(credentials, dict | None):
        raise CredentialsError(f"{location}: the entry must be `key: value` lines.")
    provided_values = {key: value for key, value in (credentials or {}).items() if value is not None}
    for key in provided_values:
        if key not in settings_class.__fields__:
            suggestion = format_suggestion(key, settings_class.__fields__)
            raise CredentialsError(f"{location}: unknown key {key!r}. {suggestion}")
    try:
        return settings_class(**provided_values)
    except ValidationError as error:
        first_error = error.errors()[0]
        # The cause is suppressed, because it may contain a secret.
        raise CredentialsError(f"{location}, key {first_error['loc'][0]!r}: {first_error['msg']}.") from None
