"""Reads values that were entered on a telephone keypad."""

from collections.abc import Iterable

from rasa_audio_intent.text.values.base import ValueFormat, ValueMatch, ValueState
from rasa_audio_intent.text.values.lexer import split_lexemes
from rasa_audio_intent.text.values.pattern import PatternFormat
from rasa_audio_intent.text.values.quantities import MoneyFormat, NumberFormat


def is_quantity_format(value_format: ValueFormat) -> bool:
    return isinstance(value_format, MoneyFormat | NumberFormat)


def is_digit_format(value_format: ValueFormat) -> bool:
    if isinstance(value_format, PatternFormat):
        return value_format.has_digits and not value_format.has_letters
    return is_quantity_format(value_format)


def read_keyed_value(digits: str, formats: Iterable[ValueFormat]) -> ValueMatch | None:
    """Return the best reading of all of `digits`, which may have a decimal point. Return None if `formats` is empty."""
    values = (_read_format(digits, value_format) for value_format in formats)
    return max(values, key=lambda value: value.state.is_valid, default=None)


def _read_format(digits: str, value_format: ValueFormat) -> ValueMatch:
    if isinstance(value_format, PatternFormat):
        return ValueMatch(0, len(digits), *value_format.format_symbols(digits))
    integer_part, _, fraction = digits.partition(".")
    text = (integer_part.lstrip("0") or "0") + (f".{fraction}" if fraction else "")
    value = next(value_format.find_values(split_lexemes(text), is_expected=True), None)
    if value is None or (value.start, value.end) != (0, len(text)):
        return ValueMatch(0, len(digits), digits, ValueState.INVALID)
    return ValueMatch(0, len(digits), value.written_form, value.state)
