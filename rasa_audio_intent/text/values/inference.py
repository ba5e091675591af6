"""Infers each entity's format from a bot's training data."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from rasa_audio_intent.text.values.base import ValueFormat
from rasa_audio_intent.text.values.dates import MONTH_BY_WORD, DateFormat, is_date
from rasa_audio_intent.text.values.emails import EMAIL_PATTERN, EmailFormat
from rasa_audio_intent.text.values.lexer import split_lexemes
from rasa_audio_intent.text.values.pattern import PatternFormat, infer_pattern
from rasa_audio_intent.text.values.quantities import MoneyFormat, NumberFormat, find_currency_symbol
from rasa_audio_intent.text.values.times import TIME_PATTERN, TimeFormat
from rasa_audio_intent.text.vocabulary import CLOSED_LIST, FREE_TEXT, EntityFormat, Vocabulary

PATTERN, NUMBER = "pattern", "number"
_MONEY, _TIME, _DATE, _EMAIL = "money", "time", "date", "email address"

_DUCKLING_FORMATS = (
    EntityFormat("amount-of-money", _MONEY),
    EntityFormat("time", _TIME),
    EntityFormat("time", _DATE),
    EntityFormat("number", NUMBER),
    EntityFormat("email", _EMAIL),
    EntityFormat("phone-number", PATTERN, r"\d{3}-\d{3}-\d{4}|\d{7,15}"),
)
_DUCKLING_PHONE_LAYOUT = "000-000-0000"
_FORMAT_CLASSES: dict[str, Callable[[Sequence[str]], ValueFormat]] = {
    _MONEY: MoneyFormat,
    _TIME: TimeFormat,
    _DATE: DateFormat,
    NUMBER: NumberFormat,
    _EMAIL: lambda _: EmailFormat(),
}
# A time or date entity also has values such as "tomorrow morning".
_MIN_MATCHING_FRACTION = 0.5
# In a closed list, the annotated values repeat.
_MAX_DISTINCT_FRACTION = 0.7
_MIN_PATTERN_LENGTH = 4


def infer_formats(
    vocabulary: Vocabulary,
    regexes: Iterable[tuple[str, str]],
    language_code: str,
    duckling_dimensions: Collection[str] | None = (),
) -> tuple[EntityFormat, ...]:
    """`regexes` holds (entity name, pattern) pairs. `duckling_dimensions` is None for all dimensions."""
    patterns_by_entity = defaultdict(list)
    for entity_name, pattern in regexes:
        patterns_by_entity[entity_name].append(pattern)
    values_by_entity = vocabulary.group_annotated_values()
    listed_entities = {entity_name for entity_name, _ in vocabulary.lookups}
    formats = [
        _infer_format(name, values, patterns_by_entity[name], name in listed_entities, language_code == "en")
        for name, values in values_by_entity.items()
    ]
    formats += [EntityFormat(name, CLOSED_LIST) for name in sorted(listed_entities - values_by_entity.keys())]
    formats += [
        entity_format
        for entity_format in _DUCKLING_FORMATS
        if (duckling_dimensions is None or entity_format.entity in duckling_dimensions)
        and entity_format.entity not in values_by_entity
        and (language_code == "en" or entity_format.type == PATTERN)
    ]
    return tuple(formats)


def build_value_format(entity_format: EntityFormat, example_values: Sequence[str]) -> ValueFormat | None:
    """Return None for a closed list and for free text, whose values are ordinary words."""
    if entity_format.type == PATTERN:
        return PatternFormat(entity_format.pattern, example_values or [_DUCKLING_PHONE_LAYOUT])
    return _FORMAT_CLASSES[entity_format.type](example_values) if entity_format.type in _FORMAT_CLASSES else None


def _infer_format(
    name: str, values: list[str], patterns: list[str], has_lookup: bool, is_english: bool
) -> EntityFormat:
    # A Rasa regex may be a mere feature, so it constrains the values only if it matches all of the annotated ones.
    pattern = "|".join(f"(?:{pattern})" for pattern in patterns) if len(patterns) > 1 else "".join(patterns)
    if not (pattern and _matches_all(pattern, values)):
        pattern = ""
    predicates: dict[str, Callable[[str], object]] = {
        _EMAIL: EMAIL_PATTERN.fullmatch,
        _MONEY: _is_money,
        _TIME: _is_time,
        _DATE: is_date,
    }
    for format_type, predicate in predicates.items() if is_english else ():
        if sum(bool(predicate(value)) for value in values) > _MIN_MATCHING_FRACTION * len(values):
            return EntityFormat(name, format_type, pattern)
    if _is_pattern(values, bool(pattern)):
        return EntityFormat(name, PATTERN, pattern or infer_pattern(values))
    is_closed = has_lookup or len({value.casefold() for value in values}) <= _MAX_DISTINCT_FRACTION * len(values)
    if is_english and all(_is_number(value, may_have_unit=not is_closed) for value in values):
        return EntityFormat(name, NUMBER, pattern)
    return EntityFormat(name, CLOSED_LIST if is_closed else FREE_TEXT)


def _matches_all(pattern: str, values: list[str]) -> bool:
    try:
        return all(re.fullmatch(pattern, value, re.IGNORECASE) for value in values)
    except re.error:  # Global flags are valid only at the start of a pattern, and joining moves them.
        return False


def _is_money(value: str) -> bool:
    symbol = find_currency_symbol(value.lower())
    return bool(symbol and re.search(r"\d", value)) and not (symbol == "£" and "pound" in value.lower())


def _is_time(value: str) -> bool:
    match = TIME_PATTERN.fullmatch(value)
    return match is not None and not re.fullmatch(r"[\d.]+", value) and int(match[1]) < 24


def _is_number(value: str, may_have_unit: bool) -> bool:
    lexemes = split_lexemes(value)
    reading = NumberFormat().read_value(lexemes, 0, is_expected=True) if lexemes else None
    has_unit = may_have_unit and lexemes.is_numeral(0) and lexemes[-1].text not in MONTH_BY_WORD
    return reading is not None and len(lexemes) - reading.end_index <= has_unit


def _is_pattern(values: list[str], has_regex: bool) -> bool:
    if all(map(str.isdecimal, values)):
        lengths = {len(value) for value in values}
        # Round values are quantities, however similar their lengths.
        is_fixed_length = len(lengths) == 1 and (has_regex or not any(value.endswith("00") for value in values))
        has_leading_zero = any(re.match(r"0\d", value) for value in values)
        return (
            has_leading_zero
            or (is_fixed_length and min(lengths) >= _MIN_PATTERN_LENGTH - has_regex)
            or min(lengths) > 6
        )
    # "18.5" and "12oz" are quantities, but "12B" is a code.
    if all(value == value.lower() and _is_number(value, may_have_unit=True) for value in values):
        return False
    is_code = [
        re.fullmatch(r"[A-Z\d()+./ -]+|[a-z\d-]+", value)
        and (re.search(r"\d", value) or (has_regex and value.isupper()))
        for value in values
    ]
    return all(is_code) and (has_regex or min(map(len, values)) >= _MIN_PATTERN_LENGTH - 1)
