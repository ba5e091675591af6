"""Reads English numbers, written as numerals or as words, and spells them."""

from collections.abc import Sequence
from contextlib import suppress

from num2words import num2words
from text_to_num import text2num

from rasa_audio_intent.text.values.lexer import Lexemes

DIGIT_BY_WORD = {num2words(digit): str(digit) for digit in range(10)}
SCALE_BY_WORD = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9}
NUMBER_WORDS = frozenset({*map(num2words, (*range(20), *range(20, 100, 10))), *SCALE_BY_WORD})
ZERO_WORDS = ("zero", "oh", "o")
ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")

_ORDINAL_BY_WORD = {num2words(number, to="ordinal"): number for number in (*range(1, 21), 30)}
_MAX_CARDINAL_WORDS = 24
_MAX_NUMERAL_DIGITS = 15


def parse_cardinal_words(words: Sequence[str]) -> tuple[int, int] | None:
    """Return the value and the word count of the longest cardinal at the start of `words`."""
    max_length = 0
    for word, previous_word in zip(words[:_MAX_CARDINAL_WORDS], ("", *words)):
        if word not in NUMBER_WORDS and not (word == "and" and previous_word in SCALE_BY_WORD):
            break
        max_length += 1
    # text2num is greedy: it reads "two hundred and three hundred" as 203 and 100, and "zero five" as 5.
    for length in range(min(max_length, 1) if words[:1] and words[0] == "zero" else max_length, 0, -1):
        if length < len(words) and words[length] in SCALE_BY_WORD and words[length - 1] not in SCALE_BY_WORD:
            continue
        with suppress(ValueError):
            value = text2num(" ".join(words[:length]), "en")
            is_ordinal = (
                value % 100 >= 20 and not value % 10 and _ORDINAL_BY_WORD.get("".join(words[length:][:1]), 10) < 10
            )
            return None if is_ordinal else (value, length)
    return None


def read_cardinal(lexemes: Lexemes, index: int) -> tuple[int, int] | None:
    """Return the value of the whole number at `index`, and the index after it."""
    if lexemes.is_numeral(index):
        if len(lexemes[index].text) > _MAX_NUMERAL_DIGITS:
            return None
        value, end = int(lexemes[index].text), index + 1
        if lexemes.get_text(end) in SCALE_BY_WORD and lexemes.is_continuation(end):
            return value * SCALE_BY_WORD[lexemes[end].text], end + 1
        return value, end
    words = [
        "one"
        if lexemes.get_text(index) == "a" and lexemes.get_text(index + 1) in SCALE_BY_WORD
        else lexemes.get_text(index)
    ]
    if words[0] not in NUMBER_WORDS:
        return None
    for lexeme in lexemes[index + 1 : index + _MAX_CARDINAL_WORDS]:
        # Speakers pause inside a number only after a scale word: "two hundred, and fifty".
        if lexeme.is_after_pause and words[-1] not in (*SCALE_BY_WORD, "and"):
            break
        words.append(lexeme.text)
    cardinal = parse_cardinal_words(words)
    return cardinal and (cardinal[0], index + cardinal[1])


def read_ordinal(lexemes: Lexemes, index: int) -> tuple[int, int] | None:
    """Return the value of the ordinal up to 39 at `index` ("21st", "twenty-first"), and the index after it."""
    text, next_text = lexemes.get_text(index), lexemes.get_text(index + 1)
    if text.isdecimal() and len(text) <= 2 and next_text in ORDINAL_SUFFIXES:
        return int(text), index + 2
    if text in ("twenty", "thirty", "20", "30") and _ORDINAL_BY_WORD.get(next_text, 10) < 10:
        return (20 if text in ("twenty", "20") else 30) + _ORDINAL_BY_WORD[next_text], index + 2
    return (_ORDINAL_BY_WORD[text], index + 1) if text in _ORDINAL_BY_WORD else None


def read_decimal(lexemes: Lexemes, index: int) -> tuple[str, int] | None:
    """Return the unsigned number at `index` in digits ("19.5"), and the index after it."""
    if not (cardinal := read_cardinal(lexemes, index)):
        return None
    value, end = cardinal
    fraction = ""
    if lexemes.is_numeral(end - 1) and lexemes.is_numeral(end) and lexemes[end].separator == ".":
        fraction, end = lexemes[end].text, end + 1
    elif lexemes.get_text(end) == "point":
        fraction_end = end + 1
        while lexemes.is_continuation(fraction_end):
            text = lexemes[fraction_end].text
            if text in ZERO_WORDS or text in DIGIT_BY_WORD or text.isdecimal():
                fraction += "0" if text in ZERO_WORDS else DIGIT_BY_WORD.get(text, text)
                fraction_end += 1
            elif text not in SCALE_BY_WORD and (cardinal := read_cardinal(lexemes, fraction_end)):
                fraction, fraction_end = f"{fraction}{cardinal[0]}", cardinal[1]
            else:
                break
        end = fraction_end if fraction else end
    if fraction and (scale := SCALE_BY_WORD.get(lexemes.get_text(end), 0)) >= 10 ** len(fraction):
        return str(int(f"{value}{fraction}") * scale // 10 ** len(fraction)), end + 1
    return f"{value}.{fraction}" if fraction else str(value), end


def spell_cardinal(value: int) -> str:
    return num2words(value).replace(",", "")


def spell_digits(digits: str) -> str:
    return " ".join(spell_cardinal(int(digit)) for digit in digits)
