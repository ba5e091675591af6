import pytest

from rasa_audio_intent.asr.beam_search import Hypothesis
from rasa_audio_intent.asr.leading_negation import promote_lone_negation, restore_leading_negation
from rasa_audio_intent.text.spoken_form import to_spoken_words
from tests.asr.fake_decoder import FakeDecoderTree


@pytest.mark.parametrize(
    ("text", "negated_text", "negation_probability", "is_restored"),
    [
        ("Thank you.", "No, thank you.", 0.2, True),
        ("Oh, that'll be it.", "No, that'll be it.", 0.2, True),
        ("I'm done now.", "No I'm done now.", 0.2, True),
        ("Thank you.", "No, thank you.", 0.02, False),
        ("Yes, that is right.", "No, yes, that is right.", 0.4, False),
        ("Oh, two one.", "No, two one.", 0.4, False),
    ],
)
def test_only_a_plausible_negation_is_restored(recognizer, text, negated_text, negation_probability, is_restored):
    tree = FakeDecoderTree(recognizer, {text: 1 - negation_probability, negated_text: negation_probability})
    tree.expand_paths([tokens := recognizer.encode_text(f" {text}")])
    hypothesis = restore_leading_negation(recognizer, tree, Hypothesis(tokens, to_spoken_words(text, "en"), 0.0, 0.0))
    expected_text = negated_text if is_restored else text
    assert recognizer.decode_tokens(hypothesis.tokens).strip() == expected_text
    assert hypothesis.words == to_spoken_words(expected_text, "en")


@pytest.mark.parametrize(
    ("best_word", "best_scores", "expected_word"),
    [
        ("now", (-0.9, -1.5), "no"),
        ("now", (-0.1, -1.0), "now"),
        ("now", (-4.9, 2.5), "now"),
        ("go", (-0.9, -1.5), "go"),
    ],
)
def test_lone_no_wins_only_a_near_tie_with_a_similar_word_that_the_bot_lacks(best_word, best_scores, expected_word):
    hypotheses = (Hypothesis((), (best_word,), *best_scores), Hypothesis((), ("no",), -5.0, 2.4))
    assert promote_lone_negation(hypotheses)[0].words == (expected_word,)
