import numpy as np
import pytest

from rasa_audio_intent.asr.beam_search import BeamSearch, BeamSearchConfig, count_repeated_words
from rasa_audio_intent.asr.draft_model import DraftModel
from rasa_audio_intent.asr.language_model import NgramLanguageModel, list_number_words
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary
from tests.asr.fake_decoder import FakeDecoderTree

EXAMPLE_TEXTS = ["i want a large tea", "i want a small tea", "check my order"]
NO_END_PENALTIES = {"early_end_weight": 0, "continuation_weight": 0, "end_token_weight": 0}


@pytest.fixture
def decode_hypotheses(recognizer):
    language_model = NgramLanguageModel(Vocabulary(tuple(Example(text, "order") for text in EXAMPLE_TEXTS)), "en")
    draft_model = DraftModel(recognizer, EXAMPLE_TEXTS)

    def run_search(text_probabilities, duration_seconds=1.0, **config_overrides):
        search = BeamSearch(recognizer, language_model, draft_model, "en", BeamSearchConfig(**config_overrides))
        return search.decode_hypotheses(FakeDecoderTree(recognizer, text_probabilities), duration_seconds)

    return run_search


def index_by_text(hypotheses):
    return {" ".join(hypothesis.words): hypothesis for hypothesis in hypotheses}


def test_hypotheses_are_sorted_and_report_decoder_log_probs(decode_hypotheses):
    hypotheses = decode_hypotheses({"I want a large tea.": 0.3, "I want a small tea.": 0.7})
    assert list(index_by_text(hypotheses))[:2] == ["i want a small tea", "i want a large tea"]
    assert [hypothesis.decoder_log_prob for hypothesis in hypotheses[:2]] == pytest.approx(np.log([0.7, 0.3]))
    scores = [hypothesis.score for hypothesis in hypotheses]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(("tea_probability", "expected_word"), [(0.3, "tea"), (0.001, "key")])
def test_language_model_overrides_only_small_decoder_margin(decode_hypotheses, tea_probability, expected_word):
    hypotheses = decode_hypotheses({"I want a large tea.": tea_probability, "I want a large key.": 1 - tea_probability})
    assert hypotheses[0].words == ("i", "want", "a", "large", expected_word)


def test_spellings_of_same_words_are_merged(decode_hypotheses, recognizer):
    best_hypothesis = decode_hypotheses({"Two.": 0.35, "2.": 0.25, "Ten.": 0.4})[0]
    assert best_hypothesis.words == ("two",)
    assert best_hypothesis.decoder_log_prob == pytest.approx(np.log(0.6))
    assert recognizer.decode_tokens(best_hypothesis.tokens) == " Two."


def test_successor_word_is_candidate_outside_decoder_top_tokens(decode_hypotheses):
    hypotheses = decode_hypotheses({"I want a large key.": 0.6, "I want a large tea.": 0.4}, top_token_count=1)
    assert hypotheses[0].words[-1] == "tea"


def test_beam_count_limits_alternatives(decode_hypotheses):
    text_probabilities = {"I want a large tea.": 0.4, "I want a small tea.": 0.6}
    assert "i want a large tea" not in index_by_text(decode_hypotheses(text_probabilities, beam_count=1))
    assert "i want a large tea" in index_by_text(decode_hypotheses(text_probabilities, beam_count=2))


def test_caption_tokens_are_never_selected(decode_hypotheses, recognizer):
    best_hypothesis = decode_hypotheses({"[Music]": 0.9, "Check my order.": 0.1})[0]
    assert recognizer.decode_tokens(best_hypothesis.tokens) == " Check my order."


def test_language_model_score_has_lower_bound(decode_hypotheses):
    text = "a dog a cat a bird a fish a horse a cow a goat"
    bounded = decode_hypotheses({text: 1}, duration_seconds=3)[0]
    unbounded = decode_hypotheses({text: 1}, duration_seconds=3, min_language_model_score=-np.inf)[0]
    assert bounded.words == unbounded.words == tuple(text.split())
    assert unbounded.language_model_score < bounded.language_model_score == BeamSearchConfig().min_language_model_score


def test_early_end_penalty_prevents_truncation(decode_hypotheses):
    text_probabilities = {"Check my order": 0.1, "Check my order from my bank": 0.9}
    assert decode_hypotheses(text_probabilities)[0].words[-1] == "bank"
    assert decode_hypotheses(text_probabilities, early_end_weight=0)[0].words[-1] == "order"


def test_each_word_missing_for_duration_is_penalized(decode_hypotheses):
    # Slow speech fits 2 words into 1.6 s and 5 words into 3.1 s.
    short_clip_best, long_clip_best = (decode_hypotheses({"Check my order.": 1}, seconds)[0] for seconds in (1.6, 3.1))
    assert short_clip_best.score - long_clip_best.score == pytest.approx(2 * BeamSearchConfig().missing_word_nats)


def test_period_resets_history_for_second_sentence(decode_hypotheses):
    with_period, without_period = (
        decode_hypotheses({text: 1}, duration_seconds=2)[0]
        for text in ("Check my order. I want a large tea.", "Check my order I want a large tea.")
    )
    assert with_period.words == without_period.words
    assert with_period.language_model_score > without_period.language_model_score


def test_duration_limits_length_of_repetition_loop(decode_hypotheses):
    hypotheses = decode_hypotheses({" ".join(["tea"] * 100): 1}, duration_seconds=1)
    # 6 + 8 steps, of which the last selects the end token.
    assert max(len(hypothesis.tokens) for hypothesis in hypotheses) == 13


def test_example_earns_no_score_for_its_repetition(decode_hypotheses):
    text_probabilities = {"Check my order.": 0.5, "Check my order. Check my order.": 0.5}
    hypotheses = decode_hypotheses(text_probabilities, repetition_nats=0, stop_margin_nats=9)
    assert hypotheses[0].words == ("check", "my", "order")


@pytest.mark.parametrize("phrase", ["you", "hi my name is Ann.", "six"])
def test_repetition_does_not_fill_a_long_clip(decode_hypotheses, phrase):
    text_probabilities = {phrase: 0.4, " ".join([phrase] * 4): 0.6}
    word_count = len(phrase.split())
    assert len(decode_hypotheses(text_probabilities, 12)[0].words) == word_count
    assert len(decode_hypotheses(text_probabilities, 12, repetition_nats=0)[0].words) == 4 * word_count


def test_repetition_that_the_decoder_is_certain_of_is_kept(decode_hypotheses):
    assert decode_hypotheses({"Five five five.": 0.99, "Five.": 0.01}, 1.6)[0].words == ("five",) * 3


@pytest.mark.parametrize(
    ("text", "expected_count"),
    [
        ("check my order", 0),
        ("you you you", 2),
        ("hi i want tea i want tea", 3),
        ("tea with milk and coffee with milk", 0),
        ("four five five five one two one two", 0),
        ("five five five", 2),
    ],
)
def test_repeated_words_are_counted_except_within_a_number(text, expected_count):
    assert count_repeated_words(tuple(text.split()), list_number_words("en")) == expected_count


def test_out_of_domain_second_sentence_is_kept(decode_hypotheses):
    text = "I want a large tea. Is a dog a pet in a shop?"
    text_probabilities = {"I want a large tea.": 0.05, text: 0.95}
    assert decode_hypotheses(text_probabilities, 3, **NO_END_PENALTIES)[0].words[-1] == "shop"
    assert (
        decode_hypotheses(text_probabilities, 3, later_sentence_nats=np.inf, **NO_END_PENALTIES)[0].words[-1] == "tea"
    )


def test_sentence_does_not_end_at_a_period_that_more_speech_follows(decode_hypotheses):
    text_probabilities = {"I want a large tea. Olives or quartz or tin or gold.": 0.9, "I want a large tea.": 0.1}
    overrides = {"later_sentence_nats": np.inf, "min_language_model_score": -np.inf}
    penalized, unpenalized = (
        index_by_text(decode_hypotheses(text_probabilities, 2.5, end_token_weight=weight, **overrides))
        for weight in (3, 0)
    )
    assert next(iter(penalized)).endswith("gold")
    penalty = unpenalized["i want a large tea"].score - penalized["i want a large tea"].score
    assert penalty == pytest.approx(-3 * (1 + np.log(0.1)))
