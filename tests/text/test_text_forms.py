"""Conversion between the written and the spoken form of text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.asr.language_model import INITIAL_HISTORY, NgramLanguageModel
from rasa_audio_intent.text.examples import Entity, Example
from rasa_audio_intent.text.numbers import NumberParser
from rasa_audio_intent.text.spoken_form import to_spoken_words
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.text.written_form import WrittenFormatter

deterministic_settings = settings(derandomize=True, deadline=None, max_examples=200)


def build_formatter(*texts, lookups=()):
    return WrittenFormatter(Vocabulary(tuple(Example(text, "any") for text in texts), (), tuple(lookups)), "en")


@pytest.mark.parametrize(
    ("written_text", "expected_words"),
    [
        ("12oz", "twelve ounce"),
        ("Twelve-ounce.", "twelve ounce"),
        ("at 5:05 P.M.", "at five oh five pm"),
        ("$20", "twenty dollar"),
        ("the 3rd of May 1990", "the third of may nineteen ninety"),
        ("007", "zero zero seven"),
        ("it’s 1,200", "it's one thousand two hundred"),
        ("🙂 ...", ""),
    ],
)
def test_written_text_is_converted_to_spoken_words(written_text, expected_words):
    assert to_spoken_words(written_text, "en") == tuple(expected_words.split())


def test_other_languages_keep_letters_and_spell_numbers():
    assert to_spoken_words("Zwölf? 12!", "de") == ("zwölf", "zwölf")
    assert to_spoken_words("नमस्ते", "hi") == ("नमस्ते",)


@pytest.mark.parametrize(
    ("examples", "transcript", "expected_text"),
    [
        (["a twelve ounce latte"], "A 16-ounce latte.", "a sixteen ounce latte"),
        (["a 12 oz latte"], "A sixteen ounce latte.", "a 16 oz latte"),
        (["a 12 oz latte"], "The large one.", "the large one"),
        (["Book a flight.", "Is it late?"], "book a table.", "Book a table."),
        (["send it by DHL"], "Send it by dhl to Jean-Luc.", "send it by DHL to Jean-Luc"),
        (["hello"], "/restart", "restart"),
    ],
)
def test_transcript_is_formatted_like_examples(examples, transcript, expected_text):
    assert build_formatter(*examples).format_with_values(transcript, ())[0] == expected_text


def test_lookup_entry_keeps_spelling():
    assert (
        build_formatter("fly home", lookups=[("city", "St. Louis")]).format_with_values("Fly to st louis.", ())[0]
        == "fly to St. Louis"
    )


@deterministic_settings
@given(st.integers(0, 999))
def test_spelled_number_is_parsed_back_to_digits(number):
    words = to_spoken_words(str(number), "en")
    assert NumberParser("en").parse_prefix((*words, "cups")) == (str(number), len(words))


# The terms that each transcript token stands for, stated without the package's normalizer. A number is one term.
TERMS_BY_TOKEN = {
    "a": ["a"],
    "Latte,": ["latte"],
    "12": ["12"],
    "twenty": ["20"],
    "oz": ["oz"],
    "16-ounce": ["16", "oz"],
    "O'Neil": ["o'neil"],
    "please.": ["please"],
    "3rd": ["3rd"],
    "?": [],
}
TERM_BY_WORD = {"twelve": "12", "sixteen": "16", "twenty": "20", "third": "3rd", "ounce": "oz"}


def parse_terms(text):
    return [TERM_BY_WORD.get(word, word) for word in re.findall(r"[\w']+", text.lower())]


@deterministic_settings
@given(st.lists(st.sampled_from(list(TERMS_BY_TOKEN))), st.sampled_from(["a twelve ounce latte", "A 12 oz Latte."]))
def test_writing_neither_adds_nor_loses_a_word(tokens, example):
    transcript = " ".join(tokens)
    formatted_text = build_formatter(example).format_with_values(transcript, ())[0]
    assert parse_terms(formatted_text) == [term for token in tokens for term in TERMS_BY_TOKEN[token]]
    assert to_spoken_words(formatted_text, "en") == to_spoken_words(transcript, "en")


@pytest.mark.parametrize(
    ("transcript", "expected_terms"),
    [
        ("20 5", ["20", "5"]),
        ("Twenty, 5.", ["20", "5"]),
        ("2 20 1", ["2", "20", "1"]),
        ("20 8-ounce", ["20", "8", "oz"]),
        ("100 and 12", ["100", "and", "12"]),
    ],
)
def test_writing_keeps_adjacent_numbers_separate(transcript, expected_terms):
    assert parse_terms(build_formatter("A 12 oz Latte.").format_with_values(transcript, ())[0]) == expected_terms


@deterministic_settings
@given(st.text())
def test_formatted_transcript_never_starts_with_slash(transcript):
    assert not build_formatter("hello there").format_with_values(transcript, ())[0].startswith("/")


def test_language_model_predicts_lookup_value_at_entity_position():
    example = Example("fly to Oslo", "fly", (Entity("city", 7, 11),))
    language_model = NgramLanguageModel(Vocabulary((example,), (), (("city", "Lima"),)), "en")
    history, _ = language_model.score_words(INITIAL_HISTORY, ("fly", "to"))
    assert language_model.score_word(history, "lima") > language_model.score_word(history, "lemur")
    assert language_model.score_word(history, "li", is_prefix=True) == language_model.score_word(history, "lima")


@pytest.mark.parametrize("digits", ["4821", "123456789012"])
def test_long_amharic_number_is_spoken_digit_by_digit(digits):
    assert to_spoken_words(digits, "am") == to_spoken_words(" ".join(digits), "am")


@pytest.mark.parametrize(
    ("transcript", "expected"),
    [
        (" Set an alarm for 9M.", " Set an alarm for 9am."),
        (" 6:30m", " 6:30am"),
        (" At 330PM or 1145 a.m.", " At 3:30PM or 11:45 a.m."),
        (" A 5M cable for $9M in room 330", " A 5M cable for $9M in room 330"),
    ],
)
def test_clock_times_are_repaired_only_for_a_bot_with_times(transcript, expected):
    assert build_formatter("wake me at five pm").repair_transcript(transcript) == expected
    assert build_formatter("cut it at 2 m by 5 pm").repair_transcript(transcript) == transcript
    assert build_formatter("i am here").repair_transcript(transcript) == transcript
