"""Reads dictated digits and letters: "oh", "double five", "twelve thirty-four", "B as in boy", "kilo"."""

from dataclasses import dataclass, replace

from rasa_audio_intent.text.values.cardinals import DIGIT_BY_WORD, ORDINAL_SUFFIXES, SCALE_BY_WORD, read_cardinal
from rasa_audio_intent.text.values.lexer import Lexemes

NATO_WORDS = frozenset(
    [
        "alfa",
        "alpha",
        "bravo",
        "charlie",
        "delta",
        "echo",
        "foxtrot",
        "golf",
        "hotel",
        "india",
        "juliet",
        "juliett",
        "kilo",
        "lima",
        "mike",
        "november",
        "oscar",
        "papa",
        "quebec",
        "romeo",
        "sierra",
        "tango",
        "uniform",
        "victor",
        "whiskey",
        "whisky",
        "xray",
        "yankee",
        "zulu",
    ]
)
_LETTER_BY_HOMOPHONE = {
    **{"be": "B", "bee": "B", "see": "C", "sea": "C", "dee": "D", "gee": "G", "eye": "I", "jay": "J", "kay": "K"},
    **{"el": "L", "em": "M", "en": "N", "pee": "P", "cue": "Q", "queue": "Q", "are": "R", "tea": "T", "tee": "T"},
    **{"you": "U", "vee": "V", "ex": "X", "why": "Y", "zee": "Z", "zed": "Z"},
    **{"easy": "EZ", "empty": "MT", "envy": "NV", "essay": "SA", "excel": "XL", "icy": "IC", "ivy": "IV"},
}
# These also occur around a value: "it would be ...", "let's see ...", "... thank you".
_COMMON_HOMOPHONES = frozenset({"be", "see", "are", "you"})
_DIGIT_BY_HOMOPHONE = {"won": "1", "to": "2", "too": "2", "for": "4", "ate": "8", "at": "8"}
_REPEAT_COUNTS = {"double": 2, "triple": 3, "treble": 3, "quadruple": 4}
_SEPARATOR_PHRASES = ("dash", "hyphen", "space", "and then", "then", "capital")
_CORRECTION_PHRASES = (
    *("no sorry", "oh sorry", "sorry", "i'm sorry", "excuse me", "i mean", "i meant"),
    *("no wait", "wait", "no", "correction", "make that", "actually"),
)
_EXEMPLAR_PHRASES = ("as in", "as an", "like in", "like", "for")


@dataclass(frozen=True)
class SymbolGroup:
    """The digits or letters that one numeral, word or phrase stands for."""

    readings: tuple[str, ...]  # the most probable first
    end_index: int
    is_ambiguous: bool = False  # it may be an ordinary word: "oh", "I", "for"
    is_homophone: bool = False
    is_correction: bool = False  # it follows "sorry" or the like


def read_symbol_run(lexemes: Lexemes, index: int, has_digits: bool, has_letters: bool) -> list[SymbolGroup]:
    """Return the consecutive groups from `index`; none unless at least one of them is unambiguous."""
    groups: list[SymbolGroup] = []
    while True:
        start_index, is_correction = index, False
        if groups:
            start_index = lexemes.skip_words(index, *_SEPARATOR_PHRASES)
            while (next_index := lexemes.skip_words(start_index, *_CORRECTION_PHRASES)) > start_index:
                start_index, is_correction = lexemes.skip_words(next_index, "it's", "that's"), True
        if not (group := _read_group(lexemes, start_index, has_digits, has_letters)):
            break
        groups.append(replace(group, is_correction=is_correction))
        index = group.end_index
    # A homophone such as "to" or "for" is a symbol only between two others.
    while groups and groups[-1].is_homophone:
        groups.pop()
    return [] if (groups and groups[0].is_homophone) or all(group.is_ambiguous for group in groups) else groups


def _read_group(lexemes: Lexemes, index: int, has_digits: bool, has_letters: bool) -> SymbolGroup | None:
    if index >= len(lexemes):
        return None
    text = lexemes[index].text
    if text in _REPEAT_COUNTS and (group := _read_group(lexemes, index + 1, has_digits, has_letters)):
        # Whisper joins the repeated digit to those after it: "double 27" is 227.
        readings = tuple(reading[0] * (_REPEAT_COUNTS[text] - 1) + reading for reading in group.readings)
        return SymbolGroup(readings, group.end_index)
    # In "795 1st Street", the ordinal is not a fourth digit.
    if text.isdecimal() and lexemes.get_separator(index + 1) == "" and lexemes[index + 1].raw_text in ORDINAL_SUFFIXES:
        return None
    if text == "oh" and lexemes.get_text(index + 1) == "sorry":
        return None
    if text in ("oh", "o"):
        readings = ("0",) * has_digits + ("O",) * has_letters
        is_letter = has_letters and text == "o"
        return SymbolGroup(readings[::-1] if is_letter else readings, _skip_exemplar(lexemes, index), not is_letter)
    return (has_letters and _read_letters(lexemes, index)) or (has_digits and _read_digits(lexemes, index)) or None


def _read_digits(lexemes: Lexemes, index: int) -> SymbolGroup | None:
    text = lexemes[index].text
    if lexemes.get_text(index + 1) not in SCALE_BY_WORD:
        if text.isdecimal() or text in DIGIT_BY_WORD:
            return SymbolGroup((DIGIT_BY_WORD.get(text, text),), index + 1)
        if text in _DIGIT_BY_HOMOPHONE:
            return SymbolGroup((_DIGIT_BY_HOMOPHONE[text],), index + 1, is_ambiguous=True, is_homophone=True)
    if not (cardinal := read_cardinal(lexemes, index)):
        return None
    value, end_index = cardinal
    # The last digit may start a new group: "eight hundred, five ..." is 8005.
    has_trailing_digit = (
        lexemes.get_text(end_index - 2) in SCALE_BY_WORD
        and end_index - index > 2
        and lexemes[end_index - 1].text in DIGIT_BY_WORD
    )
    alternatives = (f"{value - value % 10}{value % 10}",) * has_trailing_digit
    return SymbolGroup((str(value), *alternatives), end_index)


def _read_letters(lexemes: Lexemes, index: int) -> SymbolGroup | None:
    lexeme = lexemes[index]
    if not (lexeme.text.isascii() and lexeme.text.isalpha()):
        return None
    if lexeme.text == "x" and lexemes.get_text(index + 1) == "ray":
        return SymbolGroup(("X",), index + 2)
    end_index = _skip_exemplar(lexemes, index)
    if end_index > index + 1:
        # The exemplar is longer than the letter, so it is misrecognized less often.
        return SymbolGroup((lexemes[index + 1 : end_index][-1].text[0].upper(),), end_index)
    if lexeme.text in NATO_WORDS:
        return SymbolGroup((lexeme.text[0].upper(),), end_index)
    is_attached = lexemes.get_separator(index + 1) in ("", "-") and lexemes.is_numeral(index + 1)
    if len(lexeme.text) == 1 or lexeme.raw_text.isupper() or (is_attached and lexemes[index + 1].separator == ""):
        is_word = lexeme.raw_text in ("a", "I", "OK") and not is_attached and lexeme.separator != "-"
        return SymbolGroup((lexeme.text.upper(),), end_index, is_ambiguous=is_word)
    if lexeme.text in _LETTER_BY_HOMOPHONE:
        is_common = lexeme.text in _COMMON_HOMOPHONES
        # Alone, such a word is just a word.
        has_neighbor = len(lexemes) > 1
        return SymbolGroup((_LETTER_BY_HOMOPHONE[lexeme.text],), end_index, is_common or not has_neighbor, is_common)
    return None


def _skip_exemplar(lexemes: Lexemes, index: int) -> int:
    """Return the index after the letter at `index` and after its exemplar ("as in boy"), if it has one."""
    exemplar_index = lexemes.skip_words(index + 1, *_EXEMPLAR_PHRASES)
    letter, exemplar = lexemes[index].text, lexemes.get_text(exemplar_index)
    if exemplar_index == index + 1 or not exemplar.isalpha() or len(exemplar) < 2:
        return index + 1
    letter = _LETTER_BY_HOMOPHONE.get(letter, "O" if letter == "oh" else letter).lower()
    # "For" and "like" are common words, so after them the exemplar must start with the letter.
    is_exemplar = len(letter) == 1 and (exemplar_index == index + 3 or exemplar[0] == letter)
    return exemplar_index + 1 if is_exemplar else index + 1
