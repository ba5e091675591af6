"""`CommandScorer` against a fake decoder that has one token per word and fixed probabilities."""

import os
from types import SimpleNamespace

import numpy as np
import pytest

from rasa_audio_intent.asr.beam_search import Hypothesis
from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.classification.methods.command_scorer import (
    WEIGHTS_WITHOUT_NEGATIVES,
    CommandCandidates,
    CommandScorer,
)
from rasa_audio_intent.runtime.cache import Cache

VOCABULARY_SIZE = 256
DEFAULT_PROBABILITY = 1e-9


class FakeTokenTree:
    """Like `TokenTree`, it scores only the paths that have been expanded."""

    def __init__(self, log_probs):
        self._log_probs = log_probs
        self.paths = {()}

    def expand_paths(self, paths):
        self.paths.update(paths)

    def get_next_log_probs(self, tokens):
        assert tokens in self.paths
        return self._log_probs

    def score_tokens(self, tokens):
        return float(self.get_next_log_probs(tokens)[list(tokens)].sum())


class FakeRecognizer:
    end_token = VOCABULARY_SIZE

    def __init__(self, silence_probabilities):
        self._token_ids = {}
        # Each instance has its own vocabulary, whose phonemes must not be cached.
        self.identity, self.model = None, SimpleNamespace(cache=Cache(os.devnull))
        self._silence_probabilities = silence_probabilities
        self.sentence_end_tokens = list(self.encode_text(". ?"))

    def encode_text(self, text):
        return tuple(self._token_ids.setdefault(word, len(self._token_ids)) for word in text.split())

    def decode_tokens(self, tokens):
        return "".join(f" {word}" for word, token in self._token_ids.items() if token in tokens)

    def encode_samples(self, samples):
        assert not samples.any()
        return self._silence_probabilities

    def create_token_tree(self, word_probabilities, prompt=()):
        self.prompt = self.decode_tokens(prompt)
        probabilities = np.full(VOCABULARY_SIZE, DEFAULT_PROBABILITY)
        for word, probability in {".": 0.25, "?": 0.25, **word_probabilities}.items():
            probabilities[self.encode_text(word)] = probability
        return FakeTokenTree(np.log(probabilities))


def create_transcript(log_probs):
    hypotheses = tuple(Hypothesis((), tuple(text.split()), log_prob, 0.0) for text, log_prob in log_probs.items())
    return Transcript("", hypotheses)


def select_candidates(
    commands, word_probabilities, similarities=None, hypotheses=None, silence_probabilities=None, negative_words=()
):
    recognizer = FakeRecognizer(silence_probabilities or {})
    recognizer.encode_text(" ".join(word_probabilities))
    scorer = CommandScorer([tuple(command.split()) for command in commands], recognizer, "en", negative_words)
    return scorer.select_candidates(
        recognizer.create_token_tree(word_probabilities),
        create_transcript(hypotheses or {"unrelated": -30.0}),
        np.array(similarities or [0.0] * len(commands)),
    )


def get_candidate_probabilities(candidates):
    return dict(zip(candidates.command_indices.tolist(), np.exp(candidates.ranking_features[:, 0])))


@pytest.mark.parametrize(
    ("command", "word_probabilities", "expected"),
    [
        ("stop", {"stop": 0.1, "Stop": 0.3}, 0.4),
        ("seven", {"seven": 0.1, "Seven": 0.1, "7": 0.2}, 0.4),
        ("go back", {"go": 0.1, "Go": 0.2, "back": 0.2}, 0.06),
    ],
)
def test_probability_is_summed_over_spellings_and_sentence_end_tokens(command, word_probabilities, expected):
    candidates = select_candidates([command], word_probabilities)
    assert get_candidate_probabilities(candidates) == pytest.approx({0: expected * (0.25 + 0.25)})


def test_preselection_keeps_the_three_best_commands():
    probabilities = {"up": 0.01, "down": 0.2, "left": 0.02, "right": 0.1, "stop": 0.05}
    candidates = select_candidates(list(probabilities), probabilities)
    assert sorted(candidates.command_indices) == [1, 3, 4]
    assert candidates.best_command_index == 1


def test_preselection_prunes_a_command_far_below_the_best():
    candidates = select_candidates(["yes", "no", "stop"], {}, similarities=[0.9, 0.5, 0.2])
    assert sorted(candidates.command_indices) == [0, 1]


def test_every_command_that_equals_a_hypothesis_is_a_candidate():
    candidates = select_candidates(["yes", "stop", "stop", "no"], {}, [0.9, 0, 0, 0], hypotheses={"stop": -2.0})
    assert {1, 2} <= set(candidates.command_indices)


@pytest.mark.parametrize(("yes_probability", "expected_indices"), [(0.01, [0, 1]), (1e-9, [1])])
def test_command_is_decoded_only_if_it_can_approach_a_hypothesis(yes_probability, expected_indices):
    candidates = select_candidates(["yes", "stop"], {"yes": yes_probability}, [0.9, 0], hypotheses={"stop": -2.0})
    assert sorted(candidates.command_indices) == expected_indices


@pytest.mark.parametrize(("negative_word", "is_homophone"), [("eight", False), ("write", True)])
def test_similar_negative_word_lowers_the_gate_unless_it_is_a_homophone(negative_word, is_homophone):
    def get_log_odds(similarity):
        probabilities, similarities = {"right": 0.01, negative_word: 0.5}, [0.2, similarity, 0.0]
        return select_candidates(
            ["right"], probabilities, similarities, negative_words=[negative_word, "dog"]
        ).gate_log_odds

    assert (get_log_odds(0.9) == get_log_odds(0.0)) == is_homophone
    assert get_log_odds(0.9) <= get_log_odds(0.0)


@pytest.mark.parametrize(("hypothesis_probability", "expected"), [(0.3, 0.3), (0.01, 0.1)])
def test_log_prob_is_the_maximum_of_forced_decoding_and_beam_search(hypothesis_probability, expected):
    candidates = select_candidates(["stop"], {"stop": 0.2}, hypotheses={"stop": np.log(hypothesis_probability)})
    assert get_candidate_probabilities(candidates) == pytest.approx({0: expected})


def test_acoustic_similarity_outweighs_a_small_decoder_advantage():
    candidates = select_candidates(["go", "no"], {"go": 0.2, "no": 0.1}, similarities=[0.3, 0.5])
    assert candidates.best_command_index == 1


def test_command_that_is_probable_on_silence_is_penalized():
    silence_probabilities = {"you": 0.4, "two": 0.001}
    candidates = select_candidates(["you", "two"], {"you": 0.2, "two": 0.2}, None, None, silence_probabilities)
    assert candidates.best_command_index == 1


def test_priors_stay_aligned_with_commands_across_batches():
    commands = [first + second for first in "bcdfg" for second in "aeiouyxz"]
    silence_probabilities = {command: (index + 1) / 1000 for index, command in enumerate(commands)}
    candidates = select_candidates(commands, {}, None, dict.fromkeys(commands, -5.0), silence_probabilities)
    assert len(candidates.command_indices) == 40
    expected = (candidates.command_indices + 1) / 1000 * 0.5
    assert np.exp(candidates.ranking_features[:, 1]) == pytest.approx(expected, rel=1e-4)


def test_gate_features_describe_the_best_candidate():
    ranking_features = np.array([[-2.0, -9.0, 0.1], [-3.0, -8.0, 0.7]])
    phonetic_features = np.array([[-1.0, -1.0, -1.0], [-0.5, -1.5, -2.5]])
    transcript = create_transcript({"other": -6.0})
    candidates = CommandCandidates(
        np.array([4, 7]), ranking_features, phonetic_features, transcript, WEIGHTS_WITHOUT_NEGATIVES
    )
    assert candidates.best_command_index == 7
    assert candidates.gate_features.tolist() == [-3.0, -8.0, 0.7, -2.0, -0.5, -1.5, -2.5, 1.0]


def test_first_tokens_are_grouped_by_phonetic_distance():
    candidates = select_candidates(["right"], {"right": 0.1, "write": 0.05, "light": 0.2, "banana": 0.1})
    # The last group includes the punctuation tokens, with 0.5.
    assert np.exp(candidates.competitor_features[0]) == pytest.approx([0.15, 0.2, 0.6], abs=1e-4)


def test_gate_accepts_a_matching_clip_and_rejects_a_mismatch():
    match = select_candidates(["stop"], {"stop": 0.4}, [0.7], hypotheses={"stop": -1.5})
    mismatch = select_candidates(["stop"], {}, [0.0], hypotheses={"banana": -0.5}, silence_probabilities={"stop": 1e-4})
    assert match.gate_log_odds > 0 > mismatch.gate_log_odds


def test_prompted_scores_are_averaged_with_the_unprompted():
    recognizer = FakeRecognizer({"go": 0.1, "no": 0.1})
    scorer = CommandScorer([("no",), ("go",)], recognizer, "en")
    tree = recognizer.create_token_tree({"go": 0.2, "no": 0.4})
    candidates = scorer.select_candidates(tree, create_transcript({"oh": -1.0}), np.zeros(2))
    assert candidates.best_command_index == 0
    assert scorer.add_prompted_features(candidates, {"go": 0.5, "no": 0.3}).best_command_index == 0
    assert scorer.add_prompted_features(candidates, {"go": 0.6, "no": 0.2}).best_command_index == 1
    assert recognizer.prompt == " go, no."
