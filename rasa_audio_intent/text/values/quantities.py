"""Numbers and amounts of money."""

import re
from collections import Counter
from collections.abc import Sequence

from rasa_audio_intent.text.values.base import ValueFormat, ValueReading, ValueState
from rasa_audio_intent.text.values.cardinals import (
    ORDINAL_SUFFIXES,
    ZERO_WORDS,
    read_cardinal,
    read_decimal,
    spell_cardinal,
    spell_digits,
)
from rasa_audio_intent.text.values.lexer import Lexemes

# By currency symbol: the singular and plural of the unit, then of its hundredth.
CURRENCY_UNITS = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
}
_SYMBOL_BY_WORD = {word: symbol for symbol, words in CURRENCY_UNITS.items() for word in words[:2]}
_SYMBOL_BY_WORD |= {"buck": "$", "bucks": "$", "usd": "$", "quid": "£", "gbp": "£", "eur": "€"}
_HUNDREDTH_WORDS = frozenset(word for words in CURRENCY_UNITS.values() for word in words[2:])
_NUMBER_PATTERN = re.compile(r"(\d[\d,]*)(?:\.(\d+))?")


class NumberFormat(ValueFormat):
    def __init__(self, example_values: Sequence[str] = ()) -> None:
        self._uses_digits = not example_values or any(map(_NUMBER_PATTERN.search, example_values))

    def read_value(self, lexemes: Lexemes, index: int, is_expected: bool) -> ValueReading | None:
        sign, start_index = _read_sign(lexemes, index)
        if not (decimal := read_decimal(lexemes, start_index)):
            return None
        digits, end_index = decimal
        first = lexemes[start_index]
        # A numeral with a leading zero, or one that is part of a longer token ("B12", "3rd", "4:30"), is no quantity.
        is_joined_before = start_index > 0 and not sign and first.separator in ("", ":", "/", "-", ".")
        is_joined_after = lexemes.get_separator(end_index) in ("", ":", "/", "-", ".") and (
            lexemes.is_numeral(end_index) or lexemes.get_text(end_index) in (*ORDINAL_SUFFIXES, "%", "s")
        )
        if is_joined_before or is_joined_after or re.match(r"0\d", first.text):
            return None
        # "One" is as often a pronoun as a number: "the large one".
        if first.text == "one" and digits == "1" and not (is_expected or sign):
            return None
        written_form = sign + digits if self._uses_digits else self.to_spoken_form(sign + digits).replace("-", " ")
        is_unfinished = is_expected and end_index == len(lexemes) - 1 and lexemes[end_index].text in ("and", "point")
        return ValueReading(end_index, written_form, ValueState.INCOMPLETE if is_unfinished else ValueState.EXTENSIBLE)

    def to_spoken_form(self, written_form: str) -> str:
        def spell_number(match: re.Match[str]) -> str:
            return spell_cardinal(int(match[1].replace(",", ""))) + (
                f" point {spell_digits(match[2])}" if match[2] else ""
            )

        return _NUMBER_PATTERN.sub(spell_number, re.sub("^-", "minus ", written_form))


class MoneyFormat(ValueFormat):
    def __init__(self, example_values: Sequence[str] = ()) -> None:
        texts = [value.lower() for value in example_values]
        symbols = Counter(filter(None, map(find_currency_symbol, texts)))
        self._default_symbol = symbols.most_common(1)[0][0] if symbols else "$"
        # "Pounds" is a weight unless the bot deals in them.
        self._has_pounds = set(symbols) == {"£"}
        self._uses_symbol = 2 * sum(text.lstrip("-")[:1] in CURRENCY_UNITS for text in texts) >= len(texts)
        self._has_thousands_separator = any(re.search(r"\d,\d{3}", text) for text in texts)

    def read_value(self, lexemes: Lexemes, index: int, is_expected: bool) -> ValueReading | None:
        sign, index = _read_sign(lexemes, index)
        symbol = lexemes.get_text(index) if lexemes.get_text(index) in CURRENCY_UNITS else ""
        if not (decimal := read_decimal(lexemes, index + bool(symbol))):
            return None
        (units, _, hundredths), index = decimal[0].partition("."), decimal[1]
        if not symbol and not hundredths and lexemes.get_text(index) in _HUNDREDTH_WORDS and int(units) < 100:
            return ValueReading(index + 1, self._format_amount(sign, self._default_symbol, "0", units.zfill(2)))
        unit_symbol = _SYMBOL_BY_WORD.get(lexemes.get_text(index), "")
        if unit_symbol == "£" and not (symbol or self._has_pounds or is_expected):
            return None
        if not (symbol or unit_symbol or is_expected):
            return None
        index += bool(unit_symbol)
        symbol = symbol or unit_symbol
        if not hundredths and symbol and (cents := _read_hundredths(lexemes, index, bool(unit_symbol))):
            hundredths, index = cents
        state = ValueState.COMPLETE if symbol else ValueState.EXTENSIBLE
        if lexemes.get_text(index) in ("and", "point") and index == len(lexemes) - 1 and not hundredths and is_expected:
            state = ValueState.INCOMPLETE
        # Whisper writes "$7.5" for seven dollars and five cents, and "twelve fifty" is $12.50 or $1,250.
        if len(hundredths) not in (0, 2) or (not symbol and (following := _read_two_digits(lexemes, index))):
            index = index if hundredths or not following else following[1]
            state = ValueState.INVALID
        return ValueReading(index, self._format_amount(sign, symbol or self._default_symbol, units, hundredths), state)

    def to_spoken_form(self, written_form: str) -> str:
        if not (match := _NUMBER_PATTERN.search(written_form)):
            return written_form
        names = CURRENCY_UNITS[find_currency_symbol(written_form.lower()) or self._default_symbol]
        sign = "minus " if "-" in written_form[: match.start()] else ""
        if len(match[2] or "") > 2:
            return f"{sign}{NumberFormat().to_spoken_form(match[0])} {names[1]}"
        units, hundredths = int(match[1].replace(",", "")), int((match[2] or "").ljust(2, "0"))
        parts = [f"{spell_cardinal(units)} {names[units != 1]}"] if units or not hundredths else []
        parts += [f"{spell_cardinal(hundredths)} {names[2 + (hundredths != 1)]}"] if hundredths else []
        return sign + " and ".join(parts)

    def _format_amount(self, sign: str, symbol: str, units: str, hundredths: str) -> str:
        number = f"{int(units):,}" if self._has_thousands_separator else units
        number += f".{hundredths}" if hundredths.strip("0") else ""
        return (
            f"{sign}{symbol}{number}"
            if self._uses_symbol
            else f"{sign}{number} {CURRENCY_UNITS[symbol][number != '1']}"
        )


def find_currency_symbol(text: str) -> str:
    """Return the symbol of the currency that the lowercase `text` names, or an empty string."""
    words = re.findall(r"[$£€]|[a-z]+", text)
    return next(
        (_SYMBOL_BY_WORD.get(word, word) for word in words if word in CURRENCY_UNITS or word in _SYMBOL_BY_WORD), ""
    )


def _read_sign(lexemes: Lexemes, index: int) -> tuple[str, int]:
    if lexemes[index].text in ("minus", "negative") and lexemes.is_continuation(index + 1):
        return "-", index + 1
    has_minus_sign = lexemes[index].separator.endswith(" -") or (index == 0 and lexemes[index].separator == "-")
    return "-" * has_minus_sign, index


def _read_two_digits(lexemes: Lexemes, index: int) -> tuple[int, int] | None:
    """Read "oh five" or a number below 100 that follows without a pause."""
    if not lexemes.is_continuation(index):
        return None
    cardinal = read_cardinal(lexemes, index + (lexemes[index].text in ZERO_WORDS))
    return cardinal if cardinal and cardinal[0] < 100 else None


def _read_hundredths(lexemes: Lexemes, index: int, is_after_unit: bool) -> tuple[str, int] | None:
    """Read "and fifty cents", or a final "fifty" directly after the unit."""
    cardinal = read_cardinal(lexemes, lexemes.skip_words(index, "and"))
    if cardinal and cardinal[0] < 100 and lexemes.get_text(cardinal[1]) in _HUNDREDTH_WORDS:
        return f"{cardinal[0]:02}", cardinal[1] + 1
    cardinal = _read_two_digits(lexemes, index)
    if cardinal and is_after_unit and not lexemes.is_continuation(cardinal[1]):
        return f"{cardinal[0]:02}", cardinal[1]
    return None
