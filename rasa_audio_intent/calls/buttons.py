"""Selects the button that a caller chose, by its title or by its number.

A payload skips the classifier and its rejection, so the whole utterance must be the choice. Anything else, such as
"not savings" or "what is savings", is left to the NLU pipeline.
"""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from rasa_audio_intent.text.dialogue_context import Button
from rasa_audio_intent.text.values.lexer import split_lexemes
from rasa_audio_intent.text.values.quantities import NumberFormat

Words = tuple[str, ...]

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_NUMBERED_CHOICE_PATTERN = re.compile(r"(?:(?P<label>(?:option|choice|press|number) )+)?(?P<number>[1-9])")
_ORDINAL_CHOICE_PATTERN = re.compile(
    rf"(?:({'|'.join(_ORDINALS)}|last)|([1-9]) (?:st|nd|rd|th))(?: 1| option| choice)?"
)
_CARRIER_PATTERN = re.compile(
    r"^(?:(?:ok|okay|oh|well|so|yes|yeah|sure|please|just) )*"
    r"(?:(?:i'd like|i would like|i want|i need|i choose|i pick|i'll take|i'll have|i'll go with|let's go with|let's do"
    r"|give me|make it|it's)(?: to)? )?"
)
_COURTESY_PATTERN = re.compile(r"(?: please| thanks| thank you)+$")
_PRONOUN_PATTERN = re.compile(r"\bthe .+ one\b", re.IGNORECASE)
_ARTICLES = frozenset({"a", "an", "the", "my"})
# A title without these words can have the opposite meaning, so a caller cannot omit them.
_NEGATION_PATTERN = re.compile(r"no|not|non|never|without|cannot|.+n't")
_CLAUSE_END_PATTERN = re.compile(r"[,:;.!(]\s*(?=\D)|\s[-–—]\s")
# Only the ending of a longer word may differ, by one letter: "saving" for "savings", but not "unlock" for "lock".
_MIN_INFLECTED_LENGTH = 5
_MAX_CHOICE_CHARACTERS = 200


def select_button_by_key(key: str, buttons: Sequence[Button]) -> Button | None:
    return buttons[int(key) - 1] if key.isdecimal() and 1 <= int(key) <= len(buttons) else None


def select_button_by_text(text: str, buttons: Sequence[Button], is_number_expected: bool = False) -> Button | None:
    """`is_number_expected` means that the bot asked for a numeric value, so a bare number is not a button's number."""
    if not buttons or len(text) > _MAX_CHOICE_CHARACTERS or not (words := _split_words(text)):
        return None
    # From the most literal reading to the shortest, because a title may itself be "Yes" or "Yes please".
    without_courtesy = _COURTESY_PATTERN.sub("", " ".join(words))
    choice = _CARRIER_PATTERN.sub("", without_courtesy)
    without_pronoun = choice.removesuffix(" 1") if _PRONOUN_PATTERN.search(text) else choice
    candidates = [words, *(tuple(phrase.split()) for phrase in (without_courtesy, choice, without_pronoun))]
    titles = [_split_words(button.title) for button in buttons]
    for forms_by_button in ([[title] for title in titles], _list_short_forms(buttons, titles)):
        for candidate in candidates:
            indices = [index for index, forms in enumerate(forms_by_button) if _matches_any(candidate, forms)]
            indices = [index for index in indices if titles[index] == candidate] or indices
            if indices:
                return buttons[indices[0]] if len(indices) == 1 else None
    has_numeric_title = any(word.isdecimal() for title in titles for word in title)
    return _select_by_number(choice, buttons, is_number_expected or has_numeric_title)


def _select_by_number(choice: str, buttons: Sequence[Button], is_label_required: bool) -> Button | None:
    if (match := _NUMBERED_CHOICE_PATTERN.fullmatch(choice)) and (match["label"] or not is_label_required):
        return select_button_by_key(match["number"], buttons)
    # Among dates, "the second" is a day; "the second one" is still a position.
    if (match := _ORDINAL_CHOICE_PATTERN.fullmatch(choice)) and (
        choice.endswith((" 1", " option", " choice")) or not is_label_required
    ):
        if match[1] == "last":
            return buttons[-1]
        return select_button_by_key(match[2] or str(_ORDINALS.index(match[1]) + 1), buttons)
    return None


def _list_short_forms(buttons: Sequence[Button], titles: Sequence[Words]) -> list[list[Words]]:
    """Return for each button its first clause ("Yes, send it"), and its words that not every title has."""
    shared_words = set.intersection(*map(set, titles)) if len(titles) > 1 else set()
    return [
        [
            _split_words(_CLAUSE_END_PATTERN.split(button.title)[0]),
            tuple(word for word in title if word not in shared_words or _NEGATION_PATTERN.fullmatch(word)),
        ]
        for button, title in zip(buttons, titles)
    ]


def _matches_any(words: Words, forms: Sequence[Words]) -> bool:
    return any(
        (len(form) == len(words) and all(map(_is_same_word, words, form)))
        # A recognizer may split a compound: "pick up" for "Pickup".
        or ("".join(form) == "".join(words) and "".join(form).isalpha())
        for form in forms
    )


def _is_same_word(first: str, second: str) -> bool:
    return first == second or (
        min(len(first), len(second)) >= _MIN_INFLECTED_LENGTH
        and first.isalpha()
        and (first.startswith(second) or second.startswith(first))
        and Levenshtein.distance(first, second) == 1
    )


def _split_words(text: str) -> Words:
    """Return the lowercase words of `text` without articles, with numbers as numerals and `$` as "dollars"."""
    lexemes = split_lexemes(re.sub(r"\$(\d[\d,]*)(?:\.00\b)?", r"\1 dollars", text.replace("&", " and ")))
    words, index = [], 0
    while index < len(lexemes):
        is_article = lexemes[index].text in _ARTICLES
        # "The second one" has no number but its last word.
        is_word = is_article or lexemes[index].text in _ORDINALS or lexemes.is_numeral(index)
        reading = None if is_word else NumberFormat().read_value(lexemes, index, is_expected=True)
        # A final "a" is a letter ("Plan A"), and "a second" is a duration.
        is_significant = lexemes[index].text == "a" and lexemes.get_text(index + 1) in ("", "second")
        if not is_article or is_significant:
            words.append(reading.written_form if reading else lexemes[index].text)
        index = reading.end_index if reading else index + 1
    return tuple(words)
