"""Errors that a user can fix. Each message names the cause and, where one exists, the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class AudioIntentError(Exception):
    """The base class of all errors that are printed as one line, without a traceback."""


class AudioError(AudioIntentError):
    """The input is not decodable audio."""


class AudioLimitError(AudioError):
    """The audio exceeds a documented limit."""


class OptionError(AudioIntentError):
    """An option has an unknown name or an invalid value."""


class ModelError(AudioIntentError):
    """A model or voice cannot be downloaded or loaded, or a stored bank is invalid."""


class SynthesisError(AudioIntentError):
    """Speech synthesis failed."""


def format_suggestion(invalid_value: object, valid_values: Iterable[str]) -> str:
    """Return a sentence that suggests the closest match to `invalid_value`, or lists all of `valid_values`."""
    choices = sorted(valid_values)
    close_matches = get_close_matches(str(invalid_value).lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean {close_matches[0]!r}?" if close_matches else f"Choose from: {', '.join(choices)}."
