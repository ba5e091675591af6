"""Splits a transcript into numerals, words and symbols."""

import re
from dataclasses import dataclass

from rasa_audio_intent.text.english.preamble import FILLER_PATTERN

# A comma groups thousands only before exactly three digits; any other punctuation splits a numeral.
_LEXEME_PATTERN = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)|\d+|[^\W\d_]+(?:['’][^\W\d_]+)*|[$£€@%#+_]")
_PAUSE_PATTERN = re.compile(r"[,.;:?!…].*\s|\s-+\s|[–—]")


@dataclass(frozen=True, slots=True)
class Lexeme:
    text: str  # in lower case; a numeral has no thousands separators
    raw_text: str
    start: int  # character offset in the transcript
    end: int
    separator: str  # the characters between the previous lexeme and this one

    @property
    def is_numeral(self) -> bool:
        return self.text.isdecimal()

    @property
    def is_after_pause(self) -> bool:
        return _PAUSE_PATTERN.search(self.separator) is not None


class Lexemes(list[Lexeme]):
    def get_text(self, index: int) -> str:
        """Return the text at `index`, or an empty string outside the transcript."""
        return self[index].text if 0 <= index < len(self) else ""

    def get_separator(self, index: int) -> str | None:
        return self[index].separator if 0 <= index < len(self) else None

    def is_numeral(self, index: int) -> bool:
        return self.get_text(index).isdecimal()

    def is_continuation(self, index: int) -> bool:
        """Return whether a lexeme exists at `index` and follows the previous one without a pause."""
        return index < len(self) and not self[index].is_after_pause

    def skip_words(self, index: int, *phrases: str) -> int:
        """Return the index after the first of `phrases` that starts at `index`, or `index` if none does."""
        for words in map(str.split, phrases):
            if all(self.get_text(index + offset) == word for offset, word in enumerate(words)):
                return index + len(words)
        return index


def split_lexemes(text: str) -> Lexemes:
    """Return the lexemes of `text`. Filler words are left out, and count as part of the next separator."""
    lexemes, previous_end = Lexemes(), 0
    for match in _LEXEME_PATTERN.finditer(text):
        raw_text = match[0]
        # In capitals, "ER" and "UM" are spelled letters.
        if FILLER_PATTERN.fullmatch(raw_text.lower()) and not raw_text.isupper():
            continue
        normalized_text = raw_text.lower().replace(",", "").replace("’", "'")
        lexemes.append(Lexeme(normalized_text, raw_text, *match.span(), text[previous_end : match.start()]))
        previous_end = match.end()
    return lexemes
