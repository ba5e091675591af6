"""Aggregates DTMF digits into one answer."""

from collections.abc import Sequence

from rasa_audio_intent.text.dialogue_context import MAX_DTMF_LENGTH, DialogueContext, DtmfRequest
from rasa_audio_intent.text.values.base import ValueFormat, ValueState
from rasa_audio_intent.text.values.keyed import is_quantity_format, read_keyed_value


class KeypadEntry:
    """The keys of one answer. `formats` are the digit formats of the requested slot."""

    def __init__(self, context: DialogueContext, formats: Sequence[ValueFormat]) -> None:
        self._request = context.dtmf or DtmfRequest()
        self._is_requested = context.dtmf is not None
        self._button_count = len(context.buttons)
        self._formats = formats
        self.is_enabled = self._is_requested or bool(formats) or context.is_sensitive
        self.digits = ""
        self.is_finished = False
        self.has_finish_key = False

    @property
    def has_required_length(self) -> bool:
        return self._request.length in (None, len(self.digits))

    def accepts_key(self, key: str) -> bool:
        """Return whether `key` can start the entry. Any other key keeps its own intent: "press star to go back"."""
        return self.is_enabled and key.isdecimal()

    def is_finish_key(self, key: str) -> bool:
        return key == self._request.finish_on_key

    def add_key(self, key: str) -> None:
        if self.is_finish_key(key):
            self.is_finished = self.has_finish_key = True
        elif key == "*" and "." not in self.digits and any(map(is_quantity_format, self._formats)):
            self.digits = f"{self.digits or 0}."
        elif key in "*#":
            self.digits = ""
        else:
            self.digits += key
            self.is_finished = len(self.digits) == (self._request.length or MAX_DTMF_LENGTH) or self._fills_pattern()

    def is_single_key(self, has_operator_intent: bool) -> bool:
        """Return whether the entry is a menu choice: one key, at a prompt without `dtmf`, that is not meant as a value.

        `has_operator_intent` means that the domain has `key_0`, which then takes precedence over the quantity zero.
        """
        if self._is_requested or self.has_finish_key or len(self.digits) != 1:
            return False
        if has_operator_intent if self.digits == "0" else int(self.digits) <= self._button_count:
            return True
        value = read_keyed_value(self.digits, self._formats)
        return value is None or not value.state.is_valid

    def _fills_pattern(self) -> bool:
        """A response's `dtmf` takes precedence over the format, and a quantity can always have another digit."""
        if self._is_requested or any(map(is_quantity_format, self._formats)):
            return False
        values = (read_keyed_value(self.digits, [value_format]) for value_format in self._formats)
        return {value.state for value in values if value} - {ValueState.INVALID} == {ValueState.COMPLETE}
