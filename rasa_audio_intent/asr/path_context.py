"""Decides when two token paths have converged, so that the decoder's prediction for one can serve the other."""

from collections.abc import Callable, Collection
from functools import lru_cache

from rasa_audio_intent.asr.token_tree import PARTIAL_CHARACTER, Tokens

_CONTEXT_TOKEN_COUNT = 3
_ONE_LETTER_WORDS = (" a", " i")


class PathContexts:
    def __init__(self, decode_token: Callable[[int], str | None], number_words: Collection[str]) -> None:
        self._decode_token = decode_token
        self._number_words = number_words
        self._get_token_text = lru_cache(None)(self._normalize_token)

    def get_context_key(self, tokens: Tokens) -> tuple[str | None, ...] | None:
        """Return the last few of `tokens` without letter case and earlier commas, or None if they are ambiguous."""
        texts = [self._get_token_text(token) for token in tokens[-2 * _CONTEXT_TOKEN_COUNT :]]
        key = (*(text for text in texts[:-1] if text != ","), *texts[-1:])[-_CONTEXT_TOKEN_COUNT:]
        return key if key and None not in key else None

    def _normalize_token(self, token: int) -> str | None:
        """Return None for a digit, a letter or a partial character: they repeat, so they identify no position."""
        text = (self._decode_token(token) or "").lower()
        word = text.strip()
        is_letter = len(word) == 1 and word.isalpha() and text not in _ONE_LETTER_WORDS
        is_number = word in self._number_words or any(map(str.isdecimal, word))
        return None if not word or is_letter or is_number or PARTIAL_CHARACTER in word else text
