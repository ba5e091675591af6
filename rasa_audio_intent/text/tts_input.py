"""Prepares written text for speech synthesis."""

import html
import re
import unicodedata

_MARKUP_PATTERN = re.compile(r"</?[a-zA-Z][^<>]*>|:[a-z][a-z_]+:|[][{}*_`~|\\^<>]")
_APOSTROPHE_PATTERN = re.compile(r"(?<=\w)[’‘`´](?=\w)")
_INVISIBLE_PATTERN = re.compile("[\N{SOFT HYPHEN}\N{ZERO WIDTH JOINER}\N{WORD JOINER}\N{VARIATION SELECTOR-16}]")
_UNSPOKEN_CATEGORIES = {"So", "Sk", "Me", "Cc", "Cf", "Co", "Cn", "Cs"}


def sanitize_tts_text(text: str) -> str:
    """Return `text` without emoji and markup, or an empty string if no letter or digit remains."""
    # espeak ignores a combining accent, so NFC composes it with its letter.
    composed_text = unicodedata.normalize("NFC", _INVISIBLE_PATTERN.sub("", html.unescape(text)))
    plain_text = _MARKUP_PATTERN.sub(" ", _APOSTROPHE_PATTERN.sub("'", composed_text))
    filtered_text = "".join(
        " " if unicodedata.category(character) in _UNSPOKEN_CATEGORIES and character != "°" else character
        for character in plain_text
    )
    return " ".join(filtered_text.split()) if any(map(str.isalnum, filtered_text)) else ""
