"""The words of a transcript, and the English phrases with which a listener only signals attention."""

import re

from rasa_audio_intent.text.english.patterns import get_phrase_prefix_length, join_alternatives
from rasa_audio_intent.text.english.preamble import FILLER_REGEX
from rasa_audio_intent.text.english.yes_no import is_clear_no
from rasa_audio_intent.text.spoken_form import Words

_WORD_PATTERN = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_BACKCHANNEL_PATTERN = re.compile(
    join_alternatives(
        f"""{FILLER_REGEX}, m+h*m*, uh huh, aha, o+h+, m?'?kay, ok, okay, okey, o k, k, right, all right, alright,
        alrighty, i see, got it, gotcha, good, great, cool, nice, wow, so, well, then"""
    )
)


def split_words(text: str) -> Words:
    """Return the words in lower case. Unlike the spoken form, they keep their numerals."""
    return tuple(_WORD_PATTERN.findall(text.lower().replace("’", "'")))


def is_backchannel(words: Words) -> bool:
    return 0 < len(words) == get_phrase_prefix_length(words, _BACKCHANNEL_PATTERN) and not is_clear_no(words)
