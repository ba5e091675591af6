"""Format inference, and the written form of a whole transcript under the inferred formats."""

import pytest

from rasa_audio_intent.asr.language_model import INITIAL_HISTORY, NgramLanguageModel
from rasa_audio_intent.text.spoken_form import to_spoken_words
from rasa_audio_intent.text.values.finder import ValueFinder
from rasa_audio_intent.text.written_form import WrittenFormatter
from tests.text.values.bots import build_test_vocabulary


def infer_format(values, pattern=None, **arguments):
    regexes = [("slot", pattern)] if pattern else []
    vocabulary = build_test_vocabulary({"inform": [f"[{value}](slot)" for value in values]}, regexes, **arguments)
    [entity_format] = vocabulary.formats
    return entity_format


@pytest.mark.parametrize(
    ("values", "expected_type"),
    [
        (["2", "14", "6"], "number"),
        (["1000", "2500"], "number"),
        (["two", "five"], "number"),
        (["-3", "18.5"], "number"),
        (["5 lb", "3 kg"], "number"),
        (["12 oz", "12 oz", "16 oz", "16 oz"], "closed list"),
        (["red", "blue", "red", "blue"], "closed list"),
        (["Oslo", "Lima"], "free text"),
        (["12 Oak Avenue", "7 Hill Street"], "free text"),
        (["$50", "20 euros"], "money"),
        (["7:30 pm", "9 am", "noon"], "time"),
        (["March 3", "2021-04-05"], "date"),
        (["sales@example.org"], "email address"),
        (["94110", "60614"], "pattern"),
        (["007", "12"], "pattern"),
        (["202-555-0143"], "pattern"),
        (["AB1234", "QT9051"], "pattern"),
    ],
)
def test_type_is_inferred_from_annotated_values(values, expected_type):
    assert infer_format(values).type == expected_type


def test_regex_constrains_values_only_if_all_examples_match():
    assert infer_format(["1234567"], r"\d{7,9}").pattern == r"\d{7,9}"
    assert infer_format(["AB-123", "CD-456"], r"\d+").pattern == r"[A-Z]{2}\-\d{3}"


def test_only_patterns_are_inferred_outside_english():
    assert infer_format(["10115", "80331"], language_code="de").type == "pattern"
    assert infer_format(["7:30 pm"], language_code="de").type == "free text"


@pytest.mark.parametrize(
    ("dimensions", "expected_entities"),
    [([], set()), (["time", "url"], {"time"}), (None, {"amount-of-money", "time", "number", "email", "phone-number"})],
)
def test_duckling_dimensions_have_formats_without_examples(dimensions, expected_entities):
    vocabulary = build_test_vocabulary({"greet": ["hello"]}, duckling_dimensions=dimensions)
    assert vocabulary.open_entities == expected_entities


VOCABULARY = build_test_vocabulary(
    {
        "book": ["table [12](table) for [4](people) people", "at [7:30 pm](time)", "on [March 3](date)"],
        "search": ["from [20](price) to [60](price) dollars"],
        "pay": ["pay [$50](amount)"],
        "identify": ["my number is [312-555-0172](phone)", "card ending [9023](card)", "it's [0481](card)"],
        "learn": ["the [C++](course) course", "teach me [C#](course)", "my type is [A+](blood)", "a [A-](blood)"],
    }
)


@pytest.mark.parametrize(
    ("transcript", "expected_text"),
    [
        ("My number is 415 555 0122.", "my number is 415-555-0122"),
        ("Table 12 for 4 people.", "table 12 for 4 people"),
        ("Table twenty, twelve people.", "table 20 12 people"),
        ("From $200 to $300.", "from 200 to 300 dollars"),
        ("Pay two thousand fifty dollars.", "pay $2050"),
        ("Pay $7.05 at 430 p.m.", "pay $7.05 at 4:30 pm"),
        ("It's 19.05.", "it's 19.05"),
        ("On the twenty-first of February.", "on February 21"),
        ("The twenty-first table.", "the twenty-first table"),
        ("Teach me C sharp.", "teach me C#"),
        ("Teach me C plus plus.", "teach me C++"),
        ("My type is A negative.", "my type is A-"),
        ("Teach me a course.", "teach me a course"),
    ],
)
def test_transcript_keeps_its_meaning_in_written_form(transcript, expected_text):
    matches = [value.match for value in ValueFinder(VOCABULARY).find_values(transcript)]
    text, spans = WrittenFormatter(VOCABULARY, "en").format_with_values(transcript, matches)
    assert text == expected_text
    assert [text[start:end] for start, end in spans] == [match.written_form for match in matches]


def test_language_model_scores_all_numbers_alike():
    language_model = NgramLanguageModel(VOCABULARY, "en")
    texts = ["my number is 312-555-0172", "my number is 415-860-9934", "my number is 7", "my number is purple"]
    *number_scores, word_score = (
        language_model.score_words(INITIAL_HISTORY, to_spoken_words(text, "en"))[1] for text in texts
    )
    assert len(set(number_scores)) == 1
    assert word_score < number_scores[0]


@pytest.mark.parametrize(("text", "is_valid"), [("1, 25 dollars", False), ("$25, $25", True), ("$1, no, $25", True)])
def test_adjacent_numbers_are_no_answer(text, is_valid):
    finder = ValueFinder(VOCABULARY)
    values = finder.find_values(text, finder.formats_by_entity["amount"])
    assert [value.match.state.is_valid for value in values] == [is_valid] * 2
