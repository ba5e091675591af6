"""Finds the values of all of a bot's formats in a transcript."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise

from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.values.base import ValueFormat, ValueMatch, ValueState
from rasa_audio_intent.text.values.inference import PATTERN, build_value_format
from rasa_audio_intent.text.values.lexer import split_lexemes
from rasa_audio_intent.text.values.pattern import SPELLING_FORMAT, PatternFormat
from rasa_audio_intent.text.values.quantities import MoneyFormat, NumberFormat, find_currency_symbol
from rasa_audio_intent.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class FormattedValue:
    match: ValueMatch
    format: ValueFormat
    is_expected: bool


class ValueFinder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        values_by_entity = vocabulary.group_annotated_values()
        self.formats_by_entity: dict[str, list[ValueFormat]] = {}
        self._patterns: dict[str, str] = {}
        for entity_format in vocabulary.formats:
            entity_name = entity_format.entity
            if value_format := build_value_format(entity_format, values_by_entity.get(entity_name, ())):
                self.formats_by_entity.setdefault(entity_name, []).append(value_format)
                if entity_format.pattern and (entity_name in values_by_entity or entity_format.type != PATTERN):
                    self._patterns[entity_name] = entity_format.pattern
        self._formats = [value_format for formats in self.formats_by_entity.values() for value_format in formats]
        money_positions = self._list_amount_positions(vocabulary, MoneyFormat)
        number_positions = self._list_amount_positions(vocabulary, NumberFormat)
        self._units_by_previous_word = {
            word: unit for word, unit in number_positions.items() if word not in money_positions
        }

    def get_expected_formats(self, context: DialogueContext) -> list[ValueFormat]:
        formats = [
            value_format
            for entity_name in context.expected_entities
            for value_format in self.formats_by_entity.get(entity_name, ())
        ]
        if context.accepts_free_text and not formats:
            # A `from_text` slot that is named like an entity takes the same values.
            formats = self.formats_by_entity.get(context.requested_slot or "", [])
        return formats or [SPELLING_FORMAT] * context.is_spelling_requested

    def is_valid(self, entity_name: str, written_form: str) -> bool:
        """Return False if the entity has a pattern and `written_form` does not match it."""
        pattern = self._patterns.get(entity_name)
        return pattern is None or re.fullmatch(pattern, written_form, re.IGNORECASE) is not None

    def find_values(self, text: str, expected_formats: Collection[ValueFormat] = ()) -> list[FormattedValue]:
        return [self._adapt_amount(text, value) for value in select_values(text, expected_formats, self._formats)]

    def find_implied_formats(self, text: str) -> list[ValueFormat]:
        """Return the patterns that `text` matches or, failing that, misses by one symbol."""
        values = self.find_values(text)
        if formats := [value.format for value in values if isinstance(value.format, PatternFormat)]:
            return list(dict.fromkeys(formats))
        lexemes = split_lexemes(text)
        return [
            value_format
            for value_format in self._formats
            if isinstance(value_format, PatternFormat)
            and any(
                # A run that is also a quantity, an amount or a time needs no other explanation.
                not any(value.match.start <= start and end <= value.match.end for value in values)
                for start, end in value_format.find_near_misses(lexemes)
            )
        ]

    def _adapt_amount(self, text: str, value: FormattedValue) -> FormattedValue:
        """Write an amount as a plain number after a word where the examples do: "between 100 and 400 dollars"."""
        if value.is_expected or not isinstance(value.format, MoneyFormat):
            return value
        unit = self._units_by_previous_word.get(_get_last_word(text[: value.match.start]))
        if unit is None or not (number := re.search(r"[\d,.]+", value.match.written_form)):
            return value
        return replace(value, match=replace(value.match, written_form=f"{number[0]} {unit}".strip()))

    def _list_amount_positions(self, vocabulary: Vocabulary, format_class: type[ValueFormat]) -> dict[str, str]:
        """Map the word before each such entity, in examples about money, to the currency word after it, if any."""
        positions = {}
        for example in vocabulary.examples:
            for entity in example.entities if find_currency_symbol(example.text.lower()) else ():
                if any(
                    isinstance(value_format, format_class)
                    for value_format in self.formats_by_entity.get(entity.name, ())
                ):
                    next_word = "".join(example.text[entity.end :].split()[:1])
                    positions[_get_last_word(example.text[: entity.start])] = (
                        next_word if find_currency_symbol(next_word) else ""
                    )
        return positions


def _get_last_word(text: str) -> str:
    return "".join(text.lower().split()[-1:])


def select_values(
    text: str, expected_formats: Collection[ValueFormat], other_formats: Collection[ValueFormat]
) -> list[FormattedValue]:
    """Return the values in `text`, in order and without overlaps."""
    lexemes = split_lexemes(text if expected_formats or other_formats else "")
    candidates = [
        FormattedValue(match, value_format, value_format in expected_formats)
        for value_format in dict.fromkeys([*expected_formats, *other_formats])
        for match in value_format.find_values(lexemes, value_format in expected_formats)
    ]
    values: list[FormattedValue] = []
    for candidate in sorted(candidates, key=_get_priority, reverse=True):
        if all(
            candidate.match.end <= value.match.start or value.match.end <= candidate.match.start for value in values
        ):
            values.append(candidate)
    values.sort(key=lambda value: value.match.start)
    for index, (previous, value) in enumerate(pairwise(values), 1):
        # In "1, 25 dollars" the second number is more likely the rest of the first than an answer of its own.
        is_adjacent = not re.search(r"[^\W\d]", text[previous.match.end : value.match.start])
        is_same_type = (
            value.is_expected and value.format is previous.format and not isinstance(value.format, PatternFormat)
        )
        if is_adjacent and is_same_type and value.match.written_form != previous.match.written_form:
            values[index] = replace(value, match=replace(value.match, state=ValueState.INVALID))
            values[index - 1] = replace(previous, match=replace(previous.match, state=ValueState.INVALID))
    return values


def _get_priority(value: FormattedValue) -> tuple[int, bool, bool, bool]:
    """The longest match wins, so that "415-555-0122" is a phone number even where an amount is expected."""
    match = value.match
    return match.end - match.start, value.is_expected, match.state.is_valid, not isinstance(value.format, NumberFormat)
