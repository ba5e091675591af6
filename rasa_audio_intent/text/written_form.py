"""Formats a transcript like the bot's examples: their numbers, units, letter case and punctuation."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from rasa_audio_intent.text.numbers import NumberParser
from rasa_audio_intent.text.spoken_form import Words, convert_written_token, to_spoken_words
from rasa_audio_intent.text.values.base import ValueFormat, ValueMatch
from rasa_audio_intent.text.values.finder import select_values
from rasa_audio_intent.text.values.quantities import MoneyFormat
from rasa_audio_intent.text.values.times import TIME_PATTERN, TimeFormat, repair_clock_times
from rasa_audio_intent.text.vocabulary import Vocabulary

_PUNCTUATION = ".,?!;:…。，？！¿¡"
# Rasa parses a message with a leading slash as an intent trigger.
_LEADING_PUNCTUATION = _PUNCTUATION + "/-"
_DIGIT_PATTERN = re.compile(r"\d")
# A name such as "C++" or "A-" is spoken with its symbols, so "C" and the article "a" are not that name.
_SYMBOL_NAME_PATTERN = re.compile(r"(?<![\w+#-])([^\W\d_]+)(\++|#|-)(?![\w+#-])")
_WORDS_BY_SYMBOL = {"+": ("plus", "positive"), "#": ("sharp",), "-": ("minus", "negative")}
_AMOUNT_PATTERN = re.compile(r"[$£€]\d[\d,]*|\d[\d,]* (?:dollar|euro)")


class WrittenFormatter:
    def __init__(self, vocabulary: Vocabulary, language_code: str) -> None:
        self._language_code = language_code
        self._number_parser = NumberParser(language_code)
        texts = [example.text for example in vocabulary.examples if example.text.strip()]
        self._is_capitalized = _is_majority_true([text[0].isupper() for text in texts])
        self._is_punctuated = _is_majority_true([text[-1] in _PUNCTUATION for text in texts])
        self._entity_forms = {
            words: surface_form
            for _, surface_form in reversed(vocabulary.list_entity_values())
            for words in _list_pronunciations(surface_form, language_code)
        }
        self._is_lowercase = bool(texts) and all(
            text == text.lower() for text in (*texts, *self._entity_forms.values())
        )
        form_counts: dict[Words, Counter[str]] = defaultdict(Counter)
        for text in texts:
            for token_index, token in enumerate(text.split()):
                surface_form = token.strip(_PUNCTUATION)
                # Sentence-initial capitalization is weak evidence of a word's case, so it gets a lower weight.
                is_initial_capital = (
                    not token_index and surface_form.istitle() and surface_form.partition("'")[0] != "I"
                )
                weight = 1 if is_initial_capital else 9
                counts = form_counts[_list_pronunciations(surface_form, language_code)[0]]
                counts[surface_form.lower() if is_initial_capital else surface_form] += weight
        most_frequent_forms = {words: counts.most_common(1)[0][0] for words, counts in form_counts.items()}
        for entity_name, values in vocabulary.group_annotated_values().items():
            # An open value is written by its format, never copied from an example.
            for token in " ".join(values).split() if entity_name in vocabulary.open_entities else ():
                if _DIGIT_PATTERN.search(token):
                    most_frequent_forms.pop(convert_written_token(token, language_code), None)
        self._surface_forms = most_frequent_forms | self._entity_forms
        self._max_word_count = max(map(len, self._surface_forms), default=0)
        number_form_counts = (
            counts
            for words, counts in form_counts.items()
            if (self._number_parser.parse_prefix(words) or "1")[0] != "1"
        )
        number_forms = [surface_form for counts in number_form_counts for surface_form in counts.elements()]
        self._uses_digits = (
            _is_majority_true([bool(_DIGIT_PATTERN.search(surface_form)) for surface_form in number_forms])
            if number_forms
            else None
        )
        example_words = {word for words in form_counts for word in words}
        # In another bot, "9M" may be a length or an amount.
        self._has_clock_times = language_code == "en" and "pm" in example_words and "m" not in example_words
        self._default_formats: list[ValueFormat] = []
        if language_code == "en" and self._uses_digits is not False:
            all_text = "\n".join(texts)
            times = [match[0] for match in TIME_PATTERN.finditer(all_text) if match[4]]
            self._default_formats = [MoneyFormat(_AMOUNT_PATTERN.findall(all_text)), TimeFormat(times)]

    def repair_transcript(self, transcript: str) -> str:
        """Correct Whisper's spellings that would be read as another value."""
        return repair_clock_times(transcript) if self._has_clock_times else transcript

    def format_with_values(self, transcript: str, values: Sequence[ValueMatch]) -> tuple[str, list[tuple[int, int]]]:
        """Return the text with each of `values` in its written form, and the span of each in that text."""
        text, spans, offset = "", [], 0
        for value in (*values, None):
            segment = transcript[offset : value.start if value else None]
            text = _join_segments(text, self._format_segment(segment, is_after_value=offset > 0))
            if value:
                text = _join_segments(text, value.written_form)
                spans.append((len(text) - len(value.written_form), len(text)))
                offset = value.end
        return text[:1].upper() + text[1:] if self._is_capitalized and all(start for start, _ in spans) else text, spans

    def _format_segment(self, segment: str, is_after_value: bool) -> str:
        """Format text outside the bot's values. Times and amounts are repaired even if no entity has their format."""
        punctuation = segment[: len(segment) - len(segment.lstrip(_PUNCTUATION))] * (
            is_after_value and self._is_punctuated
        )
        parts, offset = [punctuation], 0
        for value in select_values(segment, (), self._default_formats):
            if to_spoken_words(segment[value.match.start : value.match.end], "en") not in self._entity_forms:
                parts += [self._format_words(segment[offset : value.match.start]), value.match.written_form]
                offset = value.match.end
        return " ".join(filter(None, [*parts, self._format_words(segment[offset:])]))

    def _format_words(self, text: str) -> str:
        tokens = [
            (token, words) for token in text.split() if (words := _list_pronunciations(token, self._language_code)[0])
        ]
        words = tuple(word for _, token_words in tokens for word in token_words)
        token_by_start, punctuation_by_end, number_ends, offset = {}, {}, [], 0
        for (token, token_words), (next_token, next_words) in zip(tokens, [*tokens[1:], ("", ())]):
            token_by_start[offset] = (token.lstrip(_LEADING_PUNCTUATION).rstrip(_PUNCTUATION), len(token_words))
            offset += len(token_words)
            punctuation = token[len(token.rstrip(_PUNCTUATION)) :]
            punctuation_by_end[offset] = punctuation if self._is_punctuated else ""
            # A numeral or a pause ends a number, so "20, 2" never becomes 22.
            is_boundary = punctuation or _DIGIT_PATTERN.search(token + next_token)
            if (
                is_boundary
                and self._is_number_word(token_words[-1])
                and next_words
                and self._is_number_word(next_words[0])
            ):
                number_ends.append(offset)
        output_tokens, offset = [], 0
        while offset < len(words):
            end = next((end for end in number_ends if end > offset), len(words))
            # Among candidates of equal length, `max` selects the first.
            surface_form, length = max(
                self._list_candidates(words[:end], offset, token_by_start.get(offset)),
                key=lambda candidate: candidate[1],
            )
            offset += length
            output_tokens.append(surface_form + punctuation_by_end.get(offset, ""))
        return " ".join(output_tokens).lstrip("/")

    def _is_number_word(self, word: str) -> bool:
        return word == "and" or self._number_parser.parse_prefix((word,)) is not None

    def _list_candidates(self, words: Words, offset: int, token: tuple[str, int] | None) -> list[tuple[str, int]]:
        """Return (surface form, word count) for each way to write the words from `offset`, best first."""
        lengths = range(min(self._max_word_count, len(words) - offset), 0, -1)
        candidates = [
            (self._surface_forms[key], length)
            for length in lengths
            if (key := words[offset : offset + length]) in self._surface_forms
        ][:1]
        # "One" is as often a pronoun or an article as a number: "the large one".
        if self._uses_digits and (number := self._number_parser.parse_prefix(words[offset:])) and number[0] != "1":
            candidates.append(number)
        # An out-of-vocabulary token is kept intact ("Jean-Luc", "5:30"), unless its digits must be spelled out.
        if token and not self._is_splittable(token[0], words[offset : offset + token[1]]):
            candidates.append((token[0].lower() if self._is_lowercase else token[0], token[1]))
        return [*candidates, (words[offset], 1)]

    def _is_splittable(self, token: str, words: Words) -> bool:
        if _DIGIT_PATTERN.search(token):
            return self._uses_digits is False or (
                bool(re.fullmatch(r"\d+-?[a-z]+", token)) and words[-1:] in self._surface_forms
            )
        return all((word,) in self._surface_forms for word in words) and re.fullmatch(r"[\w'-]+", token) is not None


def _list_pronunciations(text: str, language_code: str) -> list[Words]:
    if (
        language_code != "en"
        or not (match := _SYMBOL_NAME_PATTERN.search(text))
        or (match[2] == "-" and not match[1].isupper())
    ):
        return [to_spoken_words(text, language_code)]
    spoken_texts = (
        f"{text[: match.end(1)]}{f' {word}' * len(match[2])} {text[match.end() :]}"
        for word in _WORDS_BY_SYMBOL[match[2][0]]
    )
    return [to_spoken_words(spoken_text, language_code) for spoken_text in spoken_texts]


def _join_segments(text: str, segment: str) -> str:
    return f"{text} {segment}" if text and segment[:1] not in _PUNCTUATION else text + segment


def _is_majority_true(conditions: list[bool]) -> bool:
    return 2 * sum(conditions) > len(conditions)
