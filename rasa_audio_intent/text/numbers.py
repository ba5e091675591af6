"""Converts number words to digits, for bots whose examples contain digits."""

from functools import cache

from rasa_audio_intent.text.spoken_form import Words, to_spoken_words
from rasa_audio_intent.text.values.cardinals import parse_cardinal_words

# For languages other than English. Whisper itself writes larger numbers in digits.
_MAX_NUMBER = 999


class NumberParser:
    def __init__(self, language_code: str) -> None:
        self._is_english = language_code == "en"
        self._digits_by_words = {} if self._is_english else _build_number_table(language_code)
        self._max_word_count = max(map(len, self._digits_by_words), default=0)

    def parse_prefix(self, words: Words) -> tuple[str, int] | None:
        """Return the digits and the word count of the longest number at the start of `words`, or None."""
        if self._is_english:
            cardinal = parse_cardinal_words(words)
            return cardinal and (str(cardinal[0]), cardinal[1])
        lengths = range(min(self._max_word_count, len(words)), 0, -1)
        return next(
            (
                (self._digits_by_words[words[:length]], length)
                for length in lengths
                if words[:length] in self._digits_by_words
            ),
            None,
        )

    def to_digit_forms(self, words: Words) -> list[str]:
        """Return `words` with their leading number in digits, as Whisper usually writes it; empty without a number."""
        return [" ".join((number[0], *words[number[1] :]))] if (number := self.parse_prefix(words)) else []


@cache
def _build_number_table(language_code: str) -> dict[Words, str]:
    return {to_spoken_words(str(number), language_code): str(number) for number in range(_MAX_NUMBER + 1)}
