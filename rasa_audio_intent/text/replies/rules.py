"""The type of a substitution rule, and the regex fragments that several rules share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import regex

from rasa_audio_intent.text.values.quantities import NumberFormat

NUMBER_START = r"(?<![\w.]|\d[,:/])"
NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,2}(?:,\d\d){1,4},\d{3}(?!\d)|\d{1,15}(?!\d))(?:\.\d+)?|\.\d+"
# A hyphen is a sign only at the start of a word.
MINUS_SIGN = r"(?:(?<![^\s(:=])[-–]|−)"
RANGE_DASH = r" ?[-–—] ?"


@dataclass(frozen=True)
class Rule:
    """Replaces each match of `pattern` with words. If `replacement` returns None, the match is left for later rules."""

    pattern: regex.Pattern[str]
    replacement: str | Callable[[regex.Match[str]], str | None]

    def replace_matches(self, text: str) -> str:
        def replace_match(match: regex.Match[str]) -> str:
            words = match.expand(self.replacement) if isinstance(self.replacement, str) else self.replacement(match)
            if words is None:
                return match[0]
            is_joined_before = text[: match.start()][-1:].isalnum() and words[:1].isalnum()
            is_joined_after = text[match.end() :][:1].isalnum()
            return " " * is_joined_before + words + " " * is_joined_after

        return self.pattern.sub(replace_match, text)


def create_rule(pattern: str, replacement: str | Callable[[regex.Match[str]], str | None]) -> Rule:
    return Rule(regex.compile(pattern), replacement)


def join_alternatives(texts: Iterable[str]) -> str:
    """Return a regex for any of `texts`, which prefers the longest."""
    return "|".join(map(regex.escape, sorted(texts, key=len, reverse=True)))


def spell_number(numeral: str) -> str:
    return NumberFormat().to_spoken_form("0" * numeral.startswith(".") + numeral)
