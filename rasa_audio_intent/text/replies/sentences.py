"""Splits plain text into sentences in spoken form."""

import textwrap

import regex

from rasa_audio_intent.text.replies.dates import MONTH
from rasa_audio_intent.text.replies.spoken_form import convert_to_spoken_form
from rasa_audio_intent.text.tts_input import sanitize_tts_text

_SENTENCE_WRAPPER = textwrap.TextWrapper(width=300, break_on_hyphens=False)
# No split after an initial or a title such as "Dr.", nor between an abbreviation and its number.
SENTENCE_END_PATTERN = regex.compile(
    r"(?<=[.!?…।؟])(?<!\b(?:[A-Z]|[DMS][rst]|Mrs|e\.g|i\.e|vs)\.)"
    rf"(?!(?<=\b(?:{MONTH}|No|(?i:ext|ref|approx))\.) [$£€]?\d)"
    rf"(?!(?<=\b(?:Mon|Tues?|Wed|Thu|Thurs|Fri|Sat|Sun)\.) (?:\d|{MONTH}))"
    r"\s++(?![a-z])|(?<=[。！？])"
)
_LONE_STAR_PATTERN = regex.compile(r"(?<!\S)\*(?!\w|\*)")


def convert_line_to_sentences(line: str, language: str) -> list[str]:
    return [
        part
        for sentence in SENTENCE_END_PATTERN.split(" ".join(line.split()))
        for part in _SENTENCE_WRAPPER.wrap(remove_markup(convert_to_spoken_form(sentence, language)))
    ]


def remove_markup(text: str) -> str:
    """Like `sanitize_tts_text`, but a lone asterisk remains. It is a key, which the synthesizer names."""
    return " * ".join(map(sanitize_tts_text, _LONE_STAR_PATTERN.split(text))).strip()
