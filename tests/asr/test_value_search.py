import pytest

from rasa_audio_intent.asr.value_search import ValueSearch, ValueSearchConfig, compute_margins
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.values.finder import ValueFinder
from tests.asr.fake_decoder import FakeDecoderTree
from tests.text.values.bots import build_test_vocabulary

FINDER = ValueFinder(build_test_vocabulary({"inform": ["[62704](zip)", "[10027](zip)", "[$50](amount)"]}))
ZIP_PROMPT = DialogueContext(expected_entities=("zip",))


@pytest.fixture
def decode_margins(recognizer):
    def run_search(text_probabilities, context=ZIP_PROMPT):
        """The first text is the result of the first pass. The second spelling has no weight."""
        search = ValueSearch(recognizer, FINDER, ValueSearchConfig(second_spelling_weight=0))
        tree = FakeDecoderTree(recognizer, text_probabilities)
        path = recognizer.encode_text(f" {next(iter(text_probabilities))}")
        tree.expand_paths([path])
        candidates = search.decode_candidates(tree, [path], FINDER.get_expected_formats(context))
        return compute_margins(candidates) if candidates else {}

    return run_search


def test_spellings_of_one_value_add_up(decode_margins):
    margins = decode_margins({"It's 19398.": 0.4, "It's 19397.": 0.3, "It's 1-9-3-9-7.": 0.3})
    assert margins == {"19397": pytest.approx(0.2, abs=0.01)}


@pytest.mark.parametrize("context", [ZIP_PROMPT, EMPTY_CONTEXT])
def test_valid_value_wins_over_doubled_digit(decode_margins, context):
    assert list(decode_margins({"It's 1 9 9 3 9 7.": 0.8, "It's 1 9 3 9 7.": 0.2}, context)) == ["19397"]


def test_valid_value_is_found_behind_six_more_probable_invalid_ones(decode_margins):
    invalid_texts = {f"It's {digit} 9 3 9.": 0.16 - digit / 1000 for digit in range(1, 7)}
    assert list(decode_margins(invalid_texts | {"It's 7 1 9 3 9.": 0.06})) == ["71939"]


def test_improbable_valid_value_is_not_forced(decode_margins):
    assert decode_margins({"1 9 3.": 0.9, "1 9 3 3 3.": 0.1}) == {}
    assert list(decode_margins({"1 9 3 3.": 0.999, "1 9 3 3 3.": 0.001})) == ["1933"]


def test_other_words_get_through_at_a_prompt(decode_margins):
    assert decode_margins({"Never mind.": 0.999, "7 7 7 9 9.": 0.001}) == {}


def test_uncertain_ordinary_words_do_not_lower_confidence(decode_margins):
    margins = decode_margins({"$92 to savings.": 0.5, "$92 in savings.": 0.5}, EMPTY_CONTEXT)
    assert margins == {"$92": pytest.approx(1)}


def test_unrequested_value_of_the_first_pass_is_not_replaced_by_other_words(decode_margins):
    assert decode_margins({"Send $8.": 0.3, "Send a doll.": 0.7}, EMPTY_CONTEXT) == {"$8": pytest.approx(1)}
