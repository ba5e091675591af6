"""Normalizes written text to spoken words, so that "12oz", "12-ounce" and "Twelve ounce." compare equal."""

import re
import unicodedata
from functools import lru_cache

from num2words import num2words

Words = tuple[str, ...]

MAX_COMMAND_WORDS = 3

_VARIANTS_BY_WORD = {
    "ounce": ("oz", "ounces"),
    "pound": ("lb", "lbs", "pounds"),
    "kilogram": ("kg", "kilograms"),
    "milliliter": ("ml", "milliliters", "millilitre", "millilitres"),
    "kilometer": ("km", "kilometers", "kilometre", "kilometres"),
    "centimeter": ("cm", "centimeters", "centimetre", "centimetres"),
    "gigabyte": ("gb", "gigabytes"),
    "percent": ("%",),
    "degree": ("°", "degrees"),
    "dollar": ("$", "dollars"),
    "euro": ("€", "euros"),
    "okay": ("ok",),
    "and": ("&",),
}
_WORD_BY_VARIANT = {variant: word for word, variants in _VARIANTS_BY_WORD.items() for variant in variants} | {
    "£": "pound"
}
_CURRENCY_PATTERN = re.compile(r"([$€£])([\d.,]*\d)")
_INITIALS_PATTERN = re.compile(r"\b(?:[^\W\d]\.)+[^\W\d]\b")
_ENGLISH_NUMBER_REGEX = r"\d{1,2}:\d\d\b|\d+(?:st|nd|rd|th)\b|\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?"
_WORD_REGEX = r"[^\W\d_]+(?:'[^\W\d_]+)*"
_ENGLISH_PART_PATTERN = re.compile(rf"{_ENGLISH_NUMBER_REGEX}|{_WORD_REGEX}|[%°$€£&]")
_MAX_DIGITS_AS_NUMBER = 12
# For a longer Amharic number, num2words raises TypeError or never returns.
_MAX_DIGITS_BY_LANGUAGE = {"am": 3}


def to_spoken_words(text: str, language_code: str) -> Words:
    return tuple(word for written_token in text.split() for word in convert_written_token(written_token, language_code))


@lru_cache(1 << 16)
def convert_written_token(written_token: str, language_code: str) -> Words:
    """Return the spoken words of `written_token`, which contains no whitespace."""
    normalized_token = unicodedata.normalize("NFKC", written_token).casefold().replace("’", "'")
    if language_code != "en":
        return _split_words(
            re.sub(r"\d+", lambda digits: f" {_spell_number(digits[0], language_code)} ", normalized_token)
        )
    normalized_token = _INITIALS_PATTERN.sub(
        lambda initials: initials[0].replace(".", ""), _CURRENCY_PATTERN.sub(r"\2\1", normalized_token)
    )
    parts = (
        _spell_english_number(part) if part[0].isdigit() else (part,)
        for part in _ENGLISH_PART_PATTERN.findall(normalized_token)
    )
    return tuple(_WORD_BY_VARIANT.get(word, word) for part in parts for word in part)


def _split_words(text: str) -> Words:
    # Split by Unicode category, because \w excludes the vowel signs of many scripts.
    return tuple(
        "".join(character if unicodedata.category(character)[0] in "LMN" else " " for character in text).split()
    )


def _spell_number(digits: str, language_code: str, number_type: str = "cardinal") -> str:
    max_digit_count = _MAX_DIGITS_BY_LANGUAGE.get(language_code, _MAX_DIGITS_AS_NUMBER)
    if len(digits) > 1 and (digits[0] == "0" or len(digits) > max_digit_count):
        return " ".join(_spell_number(digit, language_code) for digit in digits)
    try:
        return num2words(int(digits), lang="no" if language_code == "nb" else language_code, to=number_type)
    except (NotImplementedError, OverflowError):
        return digits


def _spell_english_number(numeral: str) -> Words:
    if ":" in numeral:
        hour, minute = numeral.split(":")
        spoken_minutes = "" if minute == "00" else "oh " * (minute[0] == "0") + num2words(int(minute))
        return _split_words(f"{num2words(int(hour))} {spoken_minutes}")
    if numeral[-1].isalpha():
        return _split_words(_spell_number(numeral[:-2], "en", "ordinal"))
    if re.fullmatch(r"(19|20)\d\d", numeral):
        return _split_words(_spell_number(numeral, "en", "year"))
    if re.fullmatch(r"\d{5,}", numeral) and not numeral.endswith("00"):
        return tuple(_spell_number(digit, "en") for digit in numeral)
    integer_part, decimal_point, fractional_part = numeral.replace(",", "").partition(".")
    return _split_words(
        " ".join(
            [
                _spell_number(integer_part, "en"),
                "point" * len(decimal_point),
                *(_spell_number(digit, "en") for digit in fractional_part),
            ]
        )
    )


def is_command(words: Words) -> bool:
    return len(words) <= MAX_COMMAND_WORDS
