"""Helpers for lexicons, which are matched against spoken words joined by single spaces."""

import re
from collections.abc import Collection

from rasa_audio_intent.text.spoken_form import Words

_MAX_PHRASE_WORDS = 9


def to_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def join_alternatives(text: str) -> str:
    """Convert a comma-separated list of regexes to one group. Whitespace in `text` is normalized."""
    return "(?:" + "|".join(" ".join(alternative.split()) for alternative in text.split(",")) + ")"


def get_phrase_prefix_length(words: Words, pattern: re.Pattern[str], extra_phrases: Collection[Words] = ()) -> int:
    """Return the length of the longest prefix of `words` that is a concatenation of phrases.

    A phrase is a full match of `pattern` or one of `extra_phrases`.
    """
    phrase_ends = {0}
    for start in range(len(words)):
        if start in phrase_ends:
            phrase_ends.update(
                end
                for end in range(start + 1, min(start + _MAX_PHRASE_WORDS, len(words)) + 1)
                if words[start:end] in extra_phrases or pattern.fullmatch(" ".join(words[start:end]))
            )
    return max(phrase_ends)
