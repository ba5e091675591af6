"""Scores commands acoustically: the decoder computes the log-probability of each candidate for the clip."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from rasa_audio_intent.asr.phonetic_neighbors import PhoneticNeighbors
from rasa_audio_intent.asr.recognizer import WhisperRecognizer
from rasa_audio_intent.asr.speech_encoder import EncodedSpeech
from rasa_audio_intent.asr.token_tree import Tokens, TokenTree
from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.classification.methods.negative_words import NegativeWords
from rasa_audio_intent.text.numbers import NumberParser
from rasa_audio_intent.text.spoken_form import Words

_MAX_PRESELECTED_COMMANDS = 3
# A command whose preselection score is this far below the best is pruned, to save decoder time.
_PRUNING_MARGIN_NATS = 6.0
_DECODING_MARGIN_NATS = 4.0
_FIRST_TOKEN_WEIGHT = 0.3
_PRESELECTION_SIMILARITY_WEIGHT = 10.91
_PRIOR_BATCH_SIZE = 16


@dataclass(frozen=True)
class CommandWeights:
    """`python -m benchmarks.constants` fits them, on bots built from the words of telephone calls."""

    ranking: tuple[float, ...]
    gate: tuple[float, ...]


WEIGHTS_WITH_NEGATIVES = CommandWeights((0.51, -0.47, 10.76), (0.77, -0.35, 6.8, -0.49, -0.4, -0.1, -0.1, -0.16, -0.41))
WEIGHTS_WITHOUT_NEGATIVES = CommandWeights((0.62, -0.6, 6.22), (0.86, -0.44, 3.17, -0.54, -0.34, -0.06, -0.35, -0.68))


@dataclass(frozen=True)
class CommandCandidates:
    command_indices: np.ndarray
    # Shape (candidates, 3): the decoder's log-probability on the clip, the same on silence, the acoustic similarity.
    ranking_features: np.ndarray
    # One row per candidate: the first token's log-probability of being a homophone, a phonetic neighbor, anything else,
    # and the score of the negative words if there are any.
    competitor_features: np.ndarray
    transcript: Transcript
    weights: CommandWeights
    # Like `ranking_features`, with the candidates in the decoder's prompt.
    prompted_features: np.ndarray | None = None

    @property
    def scores(self) -> np.ndarray:
        prompted_features = self.ranking_features if self.prompted_features is None else self.prompted_features
        return (self.ranking_features + prompted_features) / 2 @ self.weights.ranking

    @property
    def best_command_index(self) -> int:
        return int(self.command_indices[self.scores.argmax()])

    @property
    def gate_features(self) -> np.ndarray:
        """The best candidate's ranking features, the highest log-probability of any text, its competitors, 1."""
        max_log_prob = max(
            self.ranking_features[:, 0].max(),
            *(hypothesis.decoder_log_prob for hypothesis in self.transcript.hypotheses),
        )
        best_row = self.scores.argmax()
        return np.array([*self.ranking_features[best_row], max_log_prob, *self.competitor_features[best_row], 1])

    @property
    def gate_log_odds(self) -> float:
        """The log-odds that the clip is the best candidate rather than a word that is no command."""
        return float(self.gate_features @ self.weights.gate)


class CommandScorer:
    def __init__(
        self,
        commands: Sequence[Words],
        recognizer: WhisperRecognizer,
        language_code: str,
        negative_words: Sequence[str] = (),
    ) -> None:
        self._weights = WEIGHTS_WITH_NEGATIVES if negative_words else WEIGHTS_WITHOUT_NEGATIVES
        self._recognizer = recognizer
        self._commands = commands
        self._indices_by_words: dict[Words, list[int]] = {}
        for command_index, words in enumerate(commands):
            self._indices_by_words.setdefault(words, []).append(command_index)
        number_parser = NumberParser(language_code)
        self._spellings = [self._encode_spellings(words, number_parser) for words in commands]
        self._first_tokens = np.array(
            [[spellings[0][0], spellings[1][0], spellings[-1][0]] for spellings in self._spellings], int
        )
        self._first_words = [words[0] for words in commands]
        self._phonetic_neighbors = PhoneticNeighbors(self._first_words, recognizer, language_code)
        negative_spellings = [self._encode_spellings((word,), number_parser) for word in negative_words]
        self._negative_words = (
            NegativeWords(dict(zip(negative_words, negative_spellings)), commands, language_code)
            if negative_words
            else None
        )
        self._encoded_silence = recognizer.encode_samples(np.zeros(SAMPLE_RATE_HZ // 2, np.float32))
        batches = np.array_split(np.arange(len(commands)), -(-len(commands) // _PRIOR_BATCH_SIZE))
        self._prior_log_probs = np.concatenate(
            [self._compute_log_probs(recognizer.create_token_tree(self._encoded_silence), batch) for batch in batches]
        )
        self._get_prompted_priors = lru_cache(1 << 10)(
            lambda indices: self._compute_prompted_log_probs(self._encoded_silence, indices)
        )

    def select_candidates(self, tree: TokenTree, transcript: Transcript, similarities: np.ndarray) -> CommandCandidates:
        """Score the preselected commands, and every command that equals a hypothesis of `transcript`.

        `similarities` holds the clip's acoustic similarity to each command, and then to each negative word.
        """
        similarities, negative_similarities = np.split(similarities, [len(self._spellings)])
        decoder_weight, prior_weight, similarity_weight = self._weights.ranking
        # The tree already has the first token's log-probabilities, so preselection needs no decoder pass.
        first_log_probs = tree.get_next_log_probs(())
        preselection_scores = (
            _FIRST_TOKEN_WEIGHT * first_log_probs[self._first_tokens].max(1)
            + _PRESELECTION_SIMILARITY_WEIGHT * similarities
        )
        top_indices = np.argsort(-preselection_scores)[:_MAX_PRESELECTED_COMMANDS]
        preselected = top_indices[preselection_scores[top_indices] > preselection_scores.max() - _PRUNING_MARGIN_NATS]
        hypothesis_log_probs = {
            command_index: hypothesis.decoder_log_prob
            for hypothesis in transcript.hypotheses
            for command_index in self._indices_by_words.get(hypothesis.words, ())
        }
        indices = np.array([*{*preselected.tolist(), *hypothesis_log_probs}])
        known_log_probs = np.array([hypothesis_log_probs.get(index, -np.inf) for index in indices])
        # No command is more probable than its first token, so one that can't approach a hypothesis is not decoded.
        max_log_probs = np.maximum(logsumexp(first_log_probs[self._first_tokens[indices]], axis=1), known_log_probs)
        other_scores = prior_weight * self._prior_log_probs[indices] + similarity_weight * similarities[indices]
        min_score = max(decoder_weight * known_log_probs + other_scores) - _DECODING_MARGIN_NATS
        is_kept = decoder_weight * max_log_probs + other_scores >= min_score
        indices = indices[is_kept]
        log_probs = np.maximum(self._compute_log_probs(tree, indices), known_log_probs[is_kept])
        ranking_features = np.stack([log_probs, self._prior_log_probs[indices], similarities[indices]], axis=1)
        competitor_features = [
            self._phonetic_neighbors.compute_group_log_probs(
                self._first_words[index], self._first_tokens[index], first_log_probs
            )
            for index in indices
        ]
        if negatives := self._negative_words:
            scores = (
                decoder_weight * negatives.compute_log_probs(first_log_probs)
                + similarity_weight * negative_similarities
            )
            competitor_features = [
                np.append(features, np.logaddexp.reduce(scores[negatives.get_mask(self._first_words[index])]))
                for features, index in zip(competitor_features, indices)
            ]
        return CommandCandidates(indices, ranking_features, np.array(competitor_features), transcript, self._weights)

    def add_prompted_features(self, candidates: CommandCandidates, speech: EncodedSpeech) -> CommandCandidates:
        """Score the candidates again after a prompt that lists them, which makes the decoder choose among them."""
        indices = tuple(candidates.command_indices.tolist())
        log_probs = self._compute_prompted_log_probs(speech, indices), self._get_prompted_priors(indices)
        return replace(candidates, prompted_features=np.column_stack([*log_probs, candidates.ranking_features[:, 2]]))

    def _compute_prompted_log_probs(self, speech: EncodedSpeech, command_indices: Sequence[int]) -> np.ndarray:
        texts = sorted({" ".join(self._commands[index]) for index in command_indices})
        tree = self._recognizer.create_token_tree(speech, self._recognizer.encode_text(f" {', '.join(texts)}."))
        return self._compute_log_probs(tree, command_indices)

    def _compute_log_probs(self, tree: TokenTree, command_indices: Iterable[int]) -> np.ndarray:
        """Return each command's log-probability, summed over its spellings and all sentence end tokens."""
        tree.expand_paths([()])
        spelling_groups = [_group_spellings(self._spellings[index], tree) for index in command_indices]
        tree.expand_paths(tokens for groups in spelling_groups for tokens in groups)
        end_tokens = self._recognizer.sentence_end_tokens
        sequence_log_probs = (
            [
                tree.score_tokens(tokens) + log_gain + tree.get_next_log_probs(tokens)[end_tokens]
                for tokens, log_gain in groups.items()
            ]
            for groups in spelling_groups
        )
        return np.array([np.logaddexp.reduce(np.concatenate(log_probs)) for log_probs in sequence_log_probs])

    def _encode_spellings(self, words: Words, number_parser: NumberParser) -> list[Tokens]:
        """Tokenize the forms that Whisper may output: lowercase, capitalized, and digits for a number."""
        text = " ".join(words)
        return [
            self._recognizer.encode_text(f" {spelling}")
            for spelling in (text, text.capitalize(), *number_parser.to_digit_forms(words))
        ]


def _group_spellings(spellings: Sequence[Tokens], tree: TokenTree) -> dict[Tokens, float]:
    """Spellings that differ only in their first token continue alike, so only the most probable one is decoded.

    Map that one to the log-ratio of the group's probability to its own.
    """
    first_log_probs, groups = tree.get_next_log_probs(()), {}
    for suffix in dict.fromkeys(tokens[1:] for tokens in spellings):
        first_tokens = sorted({tokens[0] for tokens in spellings if tokens[1:] == suffix})
        log_probs = first_log_probs[first_tokens]
        best_spelling = (first_tokens[log_probs.argmax()], *suffix)
        groups[best_spelling] = float(np.logaddexp.reduce(log_probs) - log_probs.max())
    return groups
