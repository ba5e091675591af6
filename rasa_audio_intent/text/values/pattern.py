"""Digit and letter patterns: phone numbers, zip codes, order numbers and spelled words."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex
from rapidfuzz.distance import Prefix

from rasa_audio_intent.text.values.base import ValueFormat, ValueReading, ValueState
from rasa_audio_intent.text.values.cardinals import spell_digits
from rasa_audio_intent.text.values.lexer import Lexemes
from rasa_audio_intent.text.values.symbols import SymbolGroup, read_symbol_run

_MAX_READING_COUNT = 32
_MAX_SYMBOL_COUNT = 64
_MIN_NEAR_MISS_LENGTH = 4
# An unrequested run that is shorter than this and has a pause inside is a list: "table twenty, twelve people".
_MIN_GROUPED_SYMBOL_COUNT = 7


class PatternFormat(ValueFormat):
    """Values that match `pattern`. `example_values` give the separators and the letter case."""

    def __init__(self, pattern: str, example_values: Sequence[str]) -> None:
        self._pattern = regex.compile(pattern, regex.IGNORECASE)
        characters = "".join(example_values)
        self.has_digits = any(map(str.isdecimal, characters))
        self.has_letters = any(map(str.isalpha, characters))
        self._is_lowercase = characters.islower()
        self._separators = ["", *dict.fromkeys(re.findall(r"[\W_]+", "0".join(example_values)))]
        layouts = Counter(re.sub(r"[^\W_]", "{}", value.replace("{", "").replace("}", "")) for value in example_values)
        self._layouts = [layout for layout, _ in layouts.most_common()]
        self.format_symbols = lru_cache(1 << 10)(self._format_symbols)

    def is_valid(self, written_form: str) -> bool:
        return self._pattern.fullmatch(written_form) is not None

    def read_value(self, lexemes: Lexemes, index: int, is_expected: bool) -> ValueReading | None:
        groups = read_symbol_run(lexemes, index, self.has_digits, self.has_letters)
        if not is_expected:
            # "Table 12 for 4" is not 1244.
            groups = list(itertools.takewhile(lambda group: not group.is_homophone, groups))
        # An ambiguous first word is a symbol only if the value needs it; `find_values` tries the next index otherwise.
        if not groups or (groups[0].is_ambiguous and not self._needs_first_group(groups, lexemes[index].text)):
            return None
        reading = self._read_groups(groups)
        is_list = (
            len(reading.written_form) < _MIN_GROUPED_SYMBOL_COUNT
            and not self.has_letters
            and any(len(group.readings[0]) > 1 for group in groups)
            and any(lexeme.is_after_pause for lexeme in lexemes[index + 1 : reading.end_index])
        )
        is_decimal = reading.end_index == index + 2 and lexemes[index + 1].separator in (".", ":")
        if (is_list or is_decimal) and not is_expected:
            return ValueReading(reading.end_index, reading.written_form, ValueState.INVALID)
        return reading

    def find_near_misses(self, lexemes: Lexemes) -> Iterator[tuple[int, int]]:
        """Yield the span of each run that would be valid with one symbol more or fewer."""
        index = 0
        while index < len(lexemes):
            reading = self.read_value(lexemes, index, is_expected=False)
            if reading and len(symbols := reading.written_form) >= _MIN_NEAR_MISS_LENGTH:
                variants = (symbols[:-1], symbols + symbols[-1])
                if any(self.format_symbols(variant)[1].is_valid for variant in variants):
                    yield lexemes[index].start, lexemes[reading.end_index - 1].end
            index = reading.end_index if reading else index + 1

    def to_spoken_form(self, written_form: str) -> str:
        groups = re.findall(r"[^\W_]+", written_form)
        return ", ".join(
            " ".join(spell_digits(symbol) if symbol.isdecimal() else symbol.upper() for symbol in group)
            for group in groups
        )

    def _needs_first_group(self, groups: list[SymbolGroup], word: str) -> bool:
        if word == "i" and len(groups) > 1 and not groups[1].is_ambiguous:
            return self._read_groups(groups).state is not ValueState.INVALID
        state, state_without = self._read_groups(groups).state, self._read_groups(groups[1:]).state
        return not state_without.is_valid and (
            state.is_valid or (state is ValueState.INCOMPLETE and word in ("oh", "o"))
        )

    def _read_groups(self, groups: list[SymbolGroup]) -> ValueReading:
        """Return the first valid reading. Ambiguous words at the end are symbols only if the value needs them."""
        min_count = max((count for count, group in enumerate(groups, 1) if not group.is_ambiguous), default=1)
        readings = [
            ValueReading(groups[count - 1].end_index, *self.format_symbols(symbols))
            for count in range(min_count, len(groups) + 1)
            for symbols in itertools.islice(_list_symbol_strings(groups[:count]), _MAX_READING_COUNT)
        ]
        return next((reading for reading in readings if reading.state.is_valid), readings[0])

    def _format_symbols(self, symbols: str) -> tuple[str, ValueState]:
        """Return `symbols` with the separators that the pattern requires, and the state of the result."""
        symbols = symbols.lower() if self._is_lowercase else symbols
        prefixes = [""] if len(symbols) <= _MAX_SYMBOL_COUNT else []
        for symbol in symbols:
            prefixes = self._extend_prefixes(prefixes, symbol)
        layouts = (layout.format(*symbols) for layout in self._layouts if layout.count("{}") == len(symbols))
        if written_form := next(filter(self.is_valid, (*layouts, *prefixes)), None):
            is_extensible = any(self._extend_prefixes([written_form], symbol) for symbol in "1A")
            return written_form, ValueState.EXTENSIBLE if is_extensible else ValueState.COMPLETE
        return symbols, ValueState.INCOMPLETE if prefixes else ValueState.INVALID

    def _extend_prefixes(self, prefixes: list[str], symbol: str) -> list[str]:
        candidates = (prefix + separator + symbol for prefix in prefixes for separator in self._separators)
        matching = (candidate for candidate in candidates if self._pattern.fullmatch(candidate, partial=True))
        return list(itertools.islice(matching, _MAX_READING_COUNT))


def _list_symbol_strings(groups: list[SymbolGroup]) -> Iterator[str]:
    """Yield the strings that `groups` may stand for, the most probable first."""
    correction_index = max((index for index, group in enumerate(groups) if group.is_correction and index), default=0)
    for readings in itertools.product(*(group.readings for group in groups[correction_index:])):
        corrected = "".join(readings)
        if not correction_index:
            yield corrected
            continue
        # A correction repeats the start of what it replaces ("four one, sorry, four two"), or replaces the last symbol.
        original = next(_list_symbol_strings(groups[:correction_index]))
        offsets = [offset for offset in reversed(range(len(original))) if original[offset] == corrected[0]]
        offsets.sort(key=lambda offset: -Prefix.similarity(original[offset:], corrected))
        for offset in dict.fromkeys([*offsets, len(original) - 1, max(len(original) - len(corrected), 0), 0]):
            yield original[:offset] + corrected


def infer_pattern(values: Sequence[str]) -> str:
    """Return a regex for the shapes of `values`. A run whose length varies may be shorter or longer."""
    lengths_by_shape: dict[tuple[str, ...], list[list[int]]] = {}
    for value in values:
        runs = re.findall(r"\d+|[A-Za-z]+|.", value)
        shape = tuple(r"\d" if run.isdecimal() else "[A-Z]" if run.isalpha() else re.escape(run) for run in runs)
        lengths_by_shape.setdefault(shape, []).append(list(map(len, runs)))
    if len(lengths_by_shape) > 1 and all(value.isalnum() for value in values):
        return f"[A-Z\\d]{_format_length_range(list(map(len, values)))}"
    return "|".join(
        "".join(symbol + _format_length_range(lengths) for symbol, lengths in zip(shape, zip(*rows)))
        for shape, rows in lengths_by_shape.items()
    )


def _format_length_range(lengths: Sequence[int]) -> str:
    if len(set(lengths)) > 1:
        return f"{{{max(min(lengths) - 1, 1)},{max(lengths) + 2}}}"
    return f"{{{lengths[0]}}}" if lengths[0] > 1 else ""


# The format of an answer to a prompt such as "Please spell your name".
SPELLING_FORMAT = PatternFormat(r"[A-Z]{2,}", ["AB"])
