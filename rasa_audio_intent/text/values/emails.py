"""Email addresses."""

import re

from rasa_audio_intent.text.values.base import ValueFormat, ValueReading, ValueState
from rasa_audio_intent.text.values.cardinals import spell_digits
from rasa_audio_intent.text.values.lexer import Lexemes
from rasa_audio_intent.text.values.symbols import read_symbol_run

EMAIL_PATTERN = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}", re.IGNORECASE)
_SYMBOL_BY_WORD = {"at": "@", "dot": ".", "period": ".", "underscore": "_", "dash": "-", "hyphen": "-", "plus": "+"}
_WORD_BY_SYMBOL = {symbol: word for word, symbol in reversed(_SYMBOL_BY_WORD.items())}
# Words that introduce an address. They are never its first part unless a symbol joins them to it.
_CARRIER_WORDS = frozenset(
    [
        "address",
        "at",
        "be",
        "email",
        "is",
        "it",
        "it's",
        "its",
        "mail",
        "me",
        "my",
        "okay",
        "that",
        "that's",
        "to",
        "use",
        "yes",
        "yeah",
    ]
)
_MAX_LEXEME_COUNT = 64


class EmailFormat(ValueFormat):
    def read_value(self, lexemes: Lexemes, index: int, is_expected: bool) -> ValueReading | None:
        address, start_index, is_spelled = "", index, False
        while index < min(len(lexemes), start_index + _MAX_LEXEME_COUNT):
            lexeme = lexemes[index]
            symbol = _SYMBOL_BY_WORD.get(lexeme.text, lexeme.text if lexeme.text in _WORD_BY_SYMBOL else "")
            if symbol:
                if not address[-1:].isalnum() or (symbol == "@" and "@" in address):
                    break
                address, index = address + symbol, index + 1
                continue
            part, end_index, is_part_spelled = _read_part(lexemes, index)
            is_hyphenated_word = lexeme.separator == "-" and not (is_spelled and is_part_spelled)
            if address[-1:].isalnum() and (lexeme.separator == "." or is_hyphenated_word):
                address += lexeme.separator
            elif address[-1:].isalnum():
                # Two ordinary words in a row are one name only where an address is expected: "john smith at ...".
                is_carrier = index == start_index + 1 and address in _CARRIER_WORDS
                is_joined = (
                    is_part_spelled or not lexeme.separator or (is_expected and lexeme.text not in _CARRIER_WORDS)
                )
                if EMAIL_PATTERN.fullmatch(address) or is_carrier or not is_joined:
                    break
            address, index, is_spelled = address + part, end_index, is_part_spelled
        if "@" not in address or address.partition("@")[0] in _CARRIER_WORDS:
            return None
        return ValueReading(
            index, address, ValueState.COMPLETE if EMAIL_PATTERN.fullmatch(address) else ValueState.INCOMPLETE
        )

    def to_spoken_form(self, written_form: str) -> str:
        parts = re.findall(r"\d+|[^\W\d_]+|.", written_form)
        return " ".join(spell_digits(part) if part.isdecimal() else _WORD_BY_SYMBOL.get(part, part) for part in parts)


def _read_part(lexemes: Lexemes, index: int) -> tuple[str, int, bool]:
    """Return the characters at `index`, the index after them, and whether they are dictated digits or a letter."""
    text = lexemes[index].text
    groups = read_symbol_run(lexemes, index, has_digits=True, has_letters=False) if len(text) > 1 else []
    if groups and not groups[0].is_ambiguous:
        return groups[0].readings[0], groups[0].end_index, True
    return text, index + 1, len(text) == 1
