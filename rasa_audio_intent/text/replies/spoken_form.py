"""Rewrites the values in a sentence as the words that a person would say."""

from functools import cache

import regex

from rasa_audio_intent.text.replies.addresses import ADDRESS_RULES
from rasa_audio_intent.text.replies.amounts import NUMBER_RULES, QUANTITY_RULES
from rasa_audio_intent.text.replies.codes import CODE_RULES, MASK_RULE, create_key_rules
from rasa_audio_intent.text.replies.dates import create_calendar_rules
from rasa_audio_intent.text.replies.rules import Rule, create_rule, join_alternatives

# These regions write the month first and call "#" the pound key. English without a region counts as American.
_AMERICAN_REGIONS = ("", "us", "ca", "ph")
_WORDS_BY_COMPARISON = {"<": "less than", ">": "more than", "~": "about", "≈": "about"}
_WORDS_BY_COMPARISON |= {"≤": "at most", "<=": "at most", "≥": "at least", ">=": "at least"}
_SYMBOL_RULES = (
    create_rule(
        rf"(?<![^\s(])({join_alternatives(_WORDS_BY_COMPARISON)}) ?(?=[$£€]?\d)",
        lambda match: f"{_WORDS_BY_COMPARISON[match[1]]} ",
    ),
    create_rule(r"\bNo\. ?(?=\d)", "number"),
    # espeak ends a sentence at the period of these titles.
    create_rule(r"\b(Dr|Mr|Mrs|Ms)\.(?= \p{Lu})", r"\1"),
)
# For other languages, the synthesizer supplies the words. These rules only select how it reads the digits.
_LANGUAGE_INDEPENDENT_RULES = (
    create_rule(r"(?<![*•●])[*•●]{2,}+(?:[- ][*•●]{2,}+){0,8}[- ]?(\d+)", lambda match: " ".join(match[1])),
    create_rule(r"([$£€]) ?(\d(?:[\d.,]*\d)?)", r"\2 \1"),
    create_rule(
        r"(?<![\w.,:/-])(?:\+\d|0\d)[\d -]{4,}\d(?![\w.,:/-]?\d)(?<!\d\d-\d\d-\d{4})",
        lambda match: ", ".join(map(" ".join, regex.findall(r"[+\d]+", match[0]))),
    ),
)


def convert_to_spoken_form(text: str, language: str) -> str:
    """`language` is config.yml's, such as "en" or "en-GB". Its region decides the order of day and month."""
    for rule in _create_rules(language):
        text = rule.replace_matches(text)
    return text


def is_english(language: str) -> bool:
    return split_language(language)[0] == "en"


def split_language(language: str) -> tuple[str, str]:
    """Return the lowercase language code and region. The region may be empty."""
    language_code, _, region = language.lower().replace("_", "-").partition("-")
    return language_code, region


@cache
def _create_rules(language: str) -> tuple[Rule, ...]:
    """Each rule replaces its digits with words, so the order is from the most specific pattern to the least."""
    if not is_english(language):
        return _LANGUAGE_INDEPENDENT_RULES
    is_american = split_language(language)[1] in _AMERICAN_REGIONS
    return (
        *ADDRESS_RULES,
        *_SYMBOL_RULES,
        MASK_RULE,
        *create_key_rules("pound" if is_american else "hash"),
        *create_calendar_rules(is_day_first=not is_american),
        *QUANTITY_RULES,
        *CODE_RULES,
        *NUMBER_RULES,
        create_rule(r"#+ ?", ""),
    )
