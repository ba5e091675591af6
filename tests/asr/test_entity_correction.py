import pytest

from rasa_audio_intent.asr.entity_correction import EntityCorrector
from rasa_audio_intent.asr.language_model import NgramLanguageModel
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, Button, DialogueContext
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary
from tests.asr.fake_decoder import FakeDecoderTree


@pytest.fixture
def correct_text(recognizer):
    def run_corrector(
        text, entity_values, alternatives=None, example_text="please call or write to them", context=EMPTY_CONTEXT
    ):
        """The decoder assigns `text` the probability that `alternatives` leaves."""
        alternatives = alternatives or {}
        vocabulary = Vocabulary((Example(example_text, "call"),), (), tuple(("name", value) for value in entity_values))
        corrector = EntityCorrector(recognizer, NgramLanguageModel(vocabulary, "en"), vocabulary, "en")
        tree = FakeDecoderTree(recognizer, {text: 1 - sum(alternatives.values()), **alternatives})
        return corrector.correct_entities(tree, recognizer.encode_text(f" {text}"), context)

    return run_corrector


@pytest.mark.parametrize("punctuation", ["", ".", "?"])
def test_homophone_is_replaced_regardless_of_decoder_and_keeps_punctuation(correct_text, punctuation):
    assert correct_text(f"Please call Reed{punctuation}", ["Reid"]) == f"Please call Reid{punctuation}"


@pytest.mark.parametrize(("value_probability", "expected_name"), [(0.4, "Barker"), (1e-9, "Parker")])
def test_decoder_probability_decides_between_similar_names(correct_text, value_probability, expected_name):
    corrected_text = correct_text("Please call Parker.", ["Barker"], {"Please call Barker.": value_probability})
    assert corrected_text == f"Please call {expected_name}."


def test_dissimilar_value_is_not_candidate(correct_text):
    assert correct_text("Please call Parker.", ["Lucy"], {"Please call Lucy.": 0.49}) == "Please call Parker."


def test_in_vocabulary_word_is_not_replaced(correct_text):
    assert correct_text("Please write to them.", ["Wright"]) == "Please write to them."
    assert (
        correct_text("Please write to them.", ["Wright"], example_text="please talk to them") == "Please write to them."
    )


def test_span_of_several_words_is_replaced_by_one_value(correct_text):
    corrected_text = correct_text("Please call green field.", ["Greenfield"], {"Please call Greenfield.": 0.01})
    assert corrected_text == "Please call Greenfield."


def test_value_is_capitalized_at_sentence_start(correct_text):
    assert correct_text("Reed please.", ["reid"]) == "Reid please."


def test_at_most_three_spans_are_corrected(correct_text):
    corrected_words = correct_text("Call Reed or Reed or Reed or Reed", ["Reid"]).split()
    assert (corrected_words.count("Reid"), corrected_words.count("Reed")) == (3, 1)


def test_text_is_unchanged_without_entity_values(correct_text):
    assert correct_text("Please call Reed.", []) == "Please call Reed."


@pytest.mark.parametrize(
    ("text", "context", "expected_text"),
    [
        ("Can you check my order?", EMPTY_CONTEXT, "Can you check my order?"),
        ("Check.", EMPTY_CONTEXT, "Czech."),
        ("Make it check.", DialogueContext(expected_entities=("name",)), "Make it Czech."),
    ],
)
def test_common_word_becomes_value_only_where_one_is_expected(correct_text, text, context, expected_text):
    assert correct_text(text, ["Czech"], context=context) == expected_text


@pytest.mark.parametrize(
    "context", [DialogueContext(hints=("Barker",)), DialogueContext(buttons=(Button("Barker", "/choose"),))]
)
def test_hint_raises_odds_of_phrase_but_forbids_no_other(correct_text, context):
    assert correct_text("Pay Parker.", [], {"Pay Barker.": 0.1}) == "Pay Parker."
    assert correct_text("Pay Parker.", [], {"Pay Barker.": 0.1}, context=context) == "Pay Barker."
    assert correct_text("Pay Parker.", [], {"Pay Barker.": 1e-9}, context=context) == "Pay Parker."
