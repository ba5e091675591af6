"""The spoken form of phone numbers, codes, masked numbers and telephone keys, which are read symbol by symbol."""

import regex

from rasa_audio_intent.text.replies.rules import NUMBER_START, Rule, create_rule
from rasa_audio_intent.text.values.pattern import SPELLING_FORMAT

_MAX_GROUP_DIGITS = 4
_MIN_PHONE_DIGITS = 7
# A noun that introduces an identifier, then the words that may come between the two.
_CUE = (
    r"(?<=\b(?i:code|pin|passcode|password|otp|cvv|number|no\.|id|reference|ref\.?|confirmation|order|ticket|case|claim"
    r"|invoice|policy|booking|reservation|account|card|flight|extension|ext\.?|zip|postcode|sku|call|dial|text"
    r"|end(?:s|ing)(?: in| with)?|digits)(?: (?i:is|are|was))?:? [#\"'“]?)"
)
# Before a plural noun, a number is a count.
_NOT_QUANTITY = (
    r"(?!\w|[.,:/-]\d| (?!(?:is|was|has|as|this|expires|arrives|leaves|departs|ships|needs)\b)[a-z]+[^\Ws]s\b)"
)
_KEY_VERB = (
    r"(?<=\b(?i:press(?:ing)?|dial(?:l?ing)?|enter(?:ing)?|hit|tap|type|then|followed by|or|and|with)"
    r"(?: the)? [\"'“]?)"
)
# Possessive, because the groups of a mask need no separator, and backtracking would try every way to split a run.
_MASK = r"(?:[*•●]{2,}+|[xX]{3,}+|#{4,}+)"
_WORD_PATTERN = regex.compile(r"(?=.*[AEIOUaeiou])(?:[A-Za-z]{4,}|[A-Z]?[a-z]{3,})")


def spell_code(code: str) -> str:
    """Return the digits and letters of `code`, with a pause after each letter and each group of digits.

    Without the pause, espeak reads the letter A as the article.
    """
    groups = [group for run in regex.findall(r"\d+|\p{L}", code) for group in _split_digit_run(run)]
    return SPELLING_FORMAT.to_spoken_form(" ".join(groups))


def _split_digit_run(digits: str) -> list[str]:
    """Split into groups of four if the length allows it, and otherwise into groups of three and a final remainder."""
    if len(digits) <= _MAX_GROUP_DIGITS:
        return [digits]
    size = 3 if len(digits) % _MAX_GROUP_DIGITS else _MAX_GROUP_DIGITS
    groups = [digits[start : start + size] for start in range(0, len(digits), size)]
    return [*groups[:-2], groups[-2] + groups[-1]] if len(groups[-1]) == 1 else groups


def _spell_match(match: regex.Match[str]) -> str:
    return spell_code(match[0])


def _spell_grouped_digits(match: regex.Match[str]) -> str | None:
    text = match[0]
    groups = regex.findall(r"\d+", text)
    if text[0] not in "+(0":
        is_range = regex.fullmatch(r"\d+0-[1-9]\d+0", text) and float(groups[0]) < float(groups[1])
        is_decimal_or_version = "." in text and list(map(len, groups[-3:])) != [3, 3, 4]
        is_separate_numbers = " " in text and min(map(len, groups if len(groups) == 2 else groups[1:])) < 3
        if len(groups) == 1 or is_range or is_decimal_or_version or is_separate_numbers:
            return None
    if sum(map(len, groups)) < _MIN_PHONE_DIGITS and not ("-" in text and len(groups) > 2):
        return None
    return "plus " * text.startswith("+") + spell_code(text)


def _spell_mixed_code(match: regex.Match[str]) -> str | None:
    """Words keep their pronunciation, as in "COVID-19" and "3-day"."""
    parts = regex.findall(r"\d+|[A-Za-z]+", match[0])
    if not any(map(str.isdecimal, parts)) or not any(map(str.isalpha, parts)) or regex.fullmatch(r"\d+0s", match[0]):
        return None
    candidates = [*match[0].split("-"), *(part for part in parts if len(part) > 3 and not part.isupper())]
    words = set(filter(_WORD_PATTERN.fullmatch, candidates))
    if words and all(len(part) <= 3 for part in parts if part.isdecimal()):
        return None
    return ", ".join(part if part in words else spell_code(part) for part in parts)


def _spell_masked_number(match: regex.Match[str]) -> str:
    prefix = f"starting with {spell_code(match['prefix'])} and " if match["prefix"] else ""
    return (f"{prefix}ending in " if match["cue"] is None else "") + spell_code(match["suffix"])


MASK_RULE = create_rule(
    rf"(?<![\w*•●#])(?P<cue>(?<=\b(?i:end(?:s|ing) (?:in|with)) ))?(?:(?P<prefix>\d{{1,6}})[- ]?)?"
    rf"\(?(?:{_MASK}(?:\)?[- ]?(?:[*•●]{{2,}}+|[xX]{{2,}}+|#{{2,}}+)){{0,8}}[- ]?"
    rf"|(?<!\d[- ]?)(?:(?<= )(?:\.\.\.|…)|[xX]{{2}})(?=\d{{4}}\b))"
    r"(?P<suffix>\d{2,6})\b",
    _spell_masked_number,
)

CODE_RULES = (
    create_rule(r"(?<=\d,? )(?:ext\.? ?|x)(?=\d{2,5}\b)", "extension"),
    create_rule(
        rf"{NUMBER_START}(?<!\w-)(?:\+\d{{1,3}}[ .-]?)?(?:(?:1[ -])?\(\d+\) ?)?"
        r"\d++(?:[ .-]\d++){0,7}(?!\w|,\d{3}|-\w)",
        _spell_grouped_digits,
    ),
    create_rule(r"(?<!\w|\d[.,])[A-Za-z\d]+(?:-[A-Za-z\d]+)*(?!\w|[.,]\d)", _spell_mixed_code),
    create_rule(rf"{_CUE}\d{{3,}}(?:-\d+)*{_NOT_QUANTITY}", _spell_match),
    create_rule(rf"{_CUE}(?=[A-Z]{{5,8}}\b)(?:[A-Z]*[^AEIOUY\W]{{3}}[A-Z]*)", _spell_match),
    create_rule(
        rf"{NUMBER_START}(?:0\d+|\d{{5,9}}(?<!00){_NOT_QUANTITY}|\d{{10,}})(?!\d|\.\d)|\d{{16,}}", _spell_match
    ),
)


def create_key_rules(hash_key_name: str) -> tuple[Rule, ...]:
    def spell_keys(match: regex.Match[str]) -> str:
        names = {"*": "star", "#": hash_key_name}
        return " ".join(names.get(keys) or spell_code(keys) for keys in regex.findall(r"\d+|.", match[0]))

    return (
        create_rule(r"(?<=\d) \* (?=\d)", "times"),
        create_rule(r"(?<=\b(?i:star|asterisk|pound|hash)(?: key| sign)?) \([*#]\)", ""),
        create_rule(rf"{_KEY_VERB}(?<!(?:or|and|with) (?=#\d))\d*[*#][\d*#]*(?!\w)", spell_keys),
        create_rule(r"(?<![\w*#])#(?= ?\d| of\b|:)(?<!(?i:number) #)", "number"),
        create_rule(r"(?<![^\s\"'“(])(?:\*(?:\d+#?)?|\d+#|(?<!number )#)(?![^\s\"'”).,;!?])", spell_keys),
    )
