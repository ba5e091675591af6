"""Recovers the slot values in a reply, so that only its author's markup is treated as SSML.

Rasa interpolates slots without escaping, before an output channel sees the reply.
"""

import html
import re
from collections.abc import Iterable

from rasa_audio_intent.text.replies.ssml import is_ssml

_PLACEHOLDER_PATTERN = re.compile(r"{[^\n{}]+?}")  # as in `rasa.core.nlg.interpolator`
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def extract_author_ssml(text: str, templates: Iterable[str], caller_texts: Iterable[str]) -> str | None:
    """Return `text` with its slot values escaped, or None if its author did not write it as SSML.

    A text that matches none of `templates` comes from an action, and the boundaries of its values are unknown. It is
    SSML only if it has no tag in common with `caller_texts`.
    """
    if not is_ssml(text):
        return None
    literal_lists = (_PLACEHOLDER_PATTERN.split(template.strip()) for template in templates)
    # The template with the most literal text is the most specific.
    for literals in sorted(literal_lists, key=lambda literals: -sum(map(len, literals))):
        if (values := _match_template(text.strip(), literals)) is not None:
            escaped_values = (html.escape(_CONTROL_CHARACTER_PATTERN.sub(" ", value)) for value in (*values, ""))
            document = "".join(literal + value for literal, value in zip(literals, escaped_values))
            return document if is_ssml(literals[0]) else None
    caller_tags = (tag for caller_text in caller_texts for tag in re.findall(r"</?[\w:!?-]+", caller_text))
    return None if any(tag in text for tag in caller_tags) else text


def _match_template(text: str, literals: list[str]) -> list[str] | None:
    """Return the texts between `literals`, or None if `text` does not match. Unlike a regex, this never backtracks."""
    if len(literals) == 1:
        return [] if text == literals[0] else None
    prefix, *separators, suffix = literals
    if not (text.startswith(prefix) and text[len(prefix) :].endswith(suffix)):
        return None
    values, remainder = [], text[len(prefix) : len(text) - len(suffix)]
    for separator in separators:
        if (index := remainder.find(separator)) < 0:
            return None
        values.append(remainder[:index])
        remainder = remainder[index + len(separator) :]
    return [*values, remainder]
