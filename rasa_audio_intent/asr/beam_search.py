"""Beam search over the sum of the decoder's log-probability and the language model's score (shallow fusion)."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from rasa_audio_intent.asr.draft_model import DraftModel
from rasa_audio_intent.asr.language_model import (
    INITIAL_HISTORY,
    SENTENCE_BOUNDARY,
    NgramHistory,
    NgramLanguageModel,
    list_number_words,
)
from rasa_audio_intent.asr.recognizer import WhisperRecognizer, can_continue_word
from rasa_audio_intent.asr.token_tree import Tokens, TokenTree
from rasa_audio_intent.text.spoken_form import Words, convert_written_token


@dataclass(frozen=True)
class BeamSearchConfig:
    """The tuned constants of `BeamSearch`. Scores, margins and penalties are in nats."""

    beam_count: int = 4
    beam_margin_nats: float = 3.5  # a beam this far below the best score is pruned
    stop_margin_nats: float = 1.0  # the search stops when every beam is this far below a finished hypothesis
    token_margin_nats: float = 9.0  # a token this far below the decoder's most probable one is not a candidate
    top_token_count: int = 6  # the decoder's candidates per beam; the language model adds its own

    # The length limit. Speech is never faster, so a longer hypothesis is a repetition loop of the decoder.
    base_token_count: int = 6
    english_tokens_per_second: int = 8
    default_tokens_per_second: int = 16
    max_token_count: int = 400

    # At this score the utterance is out of domain, and further out-of-vocabulary words are no evidence against it.
    min_language_model_score: float = -7.0
    # A later sentence can lower the score by at most this, so the language model can't remove a second request.
    later_sentence_nats: float = 1.0

    # Every word lowers the score, so a truncated hypothesis would often rank first. Two penalties prevent that: one for
    # each nat by which the log-probability of a sentence end is below -`early_end_margin_nats`, and one for each word
    # fewer than slow speech would fit into the clip's duration, less `non_speech_seconds`.
    early_end_margin_nats: float = 1.0
    early_end_weight: float = 3.0
    missing_word_nats: float = 1.0
    min_words_per_second: float = 2.0
    non_speech_seconds: float = 0.6

    # Beyond this margin the sentence continues, however low the language model scores its next words. Hypotheses
    # shorter than `min_sentence_word_count` are exempt, because the decoder tends to repeat one or two words,
    # unless slow speech would fit `long_clip_word_count` words into the clip.
    continuation_margin_nats: float = 1.5
    continuation_weight: float = 9.0
    min_sentence_word_count: int = 4
    long_clip_word_count: int = 6
    # A period may only mark a pause, so in such a sentence each nat of the end token below the margin is penalized too.
    end_token_margin_nats: float = 1.0
    end_token_weight: float = 3.0

    # For each word of an immediate repetition. It exceeds `missing_word_nats`, so a loop can't fill a long pause.
    repetition_nats: float = 1.5


_DEFAULT_CONFIG = BeamSearchConfig()
WIDE_CONFIG = BeamSearchConfig(beam_count=8, beam_margin_nats=6.0, stop_margin_nats=2.0)


@dataclass(frozen=True)
class Hypothesis:
    """One complete transcript."""

    tokens: Tokens
    words: Words
    decoder_log_prob: float  # of all the token sequences that spell `words`
    language_model_score: float  # includes the penalties for ending early

    @property
    def score(self) -> float:
        return self.decoder_log_prob + self.language_model_score

    @property
    def mean_token_log_prob(self) -> float:
        """`decoder_log_prob` per token, counting the end token."""
        return self.decoder_log_prob / (len(self.tokens) + 1)


@dataclass(slots=True)
class _Beam:
    tokens: Tokens
    decoder_log_prob: float
    words: Words  # up to the last space, like `history` and `language_model_score`
    history: NgramHistory
    language_model_score: float
    pending_tokens: Tokens  # since the last space
    min_language_model_score: float
    score: float = 0.0


# The committed words, the pending words, whether the last may be a prefix, and the tokens of an unfinished character.
_MergeKey = tuple[Words, Words, bool, Tokens]


class BeamSearch:
    def __init__(
        self,
        recognizer: WhisperRecognizer,
        language_model: NgramLanguageModel,
        draft_model: DraftModel,
        language_code: str,
        config: BeamSearchConfig = _DEFAULT_CONFIG,
    ) -> None:
        self._recognizer = recognizer
        self._language_model = language_model
        self._draft_model = draft_model
        self._language_code = language_code
        self._config = config
        self._number_words = list_number_words(language_code)
        self._tokens_per_second = (
            config.english_tokens_per_second if language_code == "en" else config.default_tokens_per_second
        )
        self._get_pending_words = lru_cache(1 << 14)(self._compute_pending_words)
        self._get_successor_tokens = lru_cache(1 << 12)(self._compute_successor_tokens)

    def decode_hypotheses(self, tree: TokenTree, duration_seconds: float) -> list[Hypothesis]:
        """Return at least one hypothesis, by descending score."""
        config = self._config
        beams = [_Beam((), 0.0, (), INITIAL_HISTORY, 0.0, (), config.min_language_model_score)]
        hypotheses: dict[Words, Hypothesis] = {}
        min_word_count = (duration_seconds - config.non_speech_seconds) * config.min_words_per_second
        step_count = config.base_token_count + round(duration_seconds * self._tokens_per_second)
        for _ in range(min(step_count, config.max_token_count)):
            if any(beam.tokens not in tree for beam in beams):
                tree.expand_paths(self._draft_model.generate_draft_paths([beam.tokens for beam in beams]))
            candidates: dict[_MergeKey, _Beam] = {}
            for beam in beams:
                committed_beam, log_probs = self._commit_pending_tokens(beam), tree.get_next_log_probs(beam.tokens)
                self._add_hypothesis(committed_beam, log_probs, min_word_count, hypotheses)
                for token in self._select_candidate_tokens(committed_beam.history, log_probs):
                    self._add_candidate(beam, committed_beam, token, float(log_probs[token]), candidates)
            beams = sorted(candidates.values(), key=lambda beam: -beam.score)[: config.beam_count]
            best_hypothesis_score = max(hypothesis.score for hypothesis in hypotheses.values())
            if not beams or beams[0].score < best_hypothesis_score - config.stop_margin_nats:
                break
            threshold = max(beams[0].score, best_hypothesis_score) - config.beam_margin_nats
            beams = [beam for beam in beams if beam.score > threshold]
        return sorted(hypotheses.values(), key=lambda hypothesis: -hypothesis.score)

    def _select_candidate_tokens(self, history: NgramHistory, log_probs: np.ndarray) -> set[int]:
        threshold = log_probs[: self._recognizer.end_token].max() - self._config.token_margin_nats
        top_tokens, top_count = np.flatnonzero(log_probs > threshold), self._config.top_token_count
        if len(top_tokens) > top_count:
            top_tokens = top_tokens[np.argpartition(log_probs[top_tokens], -top_count)[-top_count:]]
        successor_tokens = self._get_successor_tokens(history)
        return {*top_tokens.tolist(), *successor_tokens[log_probs[successor_tokens] > threshold].tolist()}

    def _add_candidate(
        self, beam: _Beam, committed_beam: _Beam, token: int, token_log_prob: float, candidates: dict[_MergeKey, _Beam]
    ) -> None:
        """Add `beam`, extended by `token`, to `candidates`."""
        if (token_text := self._recognizer.decode_token(token)) is None:
            return
        parent = self._select_word_history(committed_beam, token) if token_text.startswith(" ") else beam
        pending_tokens = (*parent.pending_tokens, token)
        pending_words, is_prefix, pending_score = self._get_pending_words(parent.history, pending_tokens)
        log_prob = token_log_prob + beam.decoder_log_prob
        candidate = _Beam(
            (*beam.tokens, token),
            log_prob,
            parent.words,
            parent.history,
            parent.language_model_score,
            pending_tokens,
            parent.min_language_model_score,
        )
        # Spellings of the same words are merged: their probabilities are summed, and the most probable tokens are kept.
        key = (parent.words, pending_words, is_prefix, self._recognizer.get_unfinished_tokens(pending_tokens))
        if duplicate := candidates.get(key):
            candidate = duplicate if duplicate.decoder_log_prob > log_prob else candidate
            candidate.decoder_log_prob = float(np.logaddexp(log_prob, duplicate.decoder_log_prob))
        candidate.score = candidate.decoder_log_prob + self._accumulate_language_model_score(candidate, pending_score)
        candidates[key] = candidate

    def _accumulate_language_model_score(self, beam: _Beam, increment: float) -> float:
        """Return the language model score of `beam` plus `increment`, but at least `min_language_model_score`."""
        return max(beam.language_model_score + increment, beam.min_language_model_score)

    def _commit_pending_tokens(self, beam: _Beam) -> _Beam:
        """Return the state of `beam` if a space follows."""
        words = self._get_pending_words(beam.history, beam.pending_tokens)[0]
        history, words_score = self._language_model.score_words(beam.history, words)
        # An example earns a positive score, so without this limit the best hypothesis would repeat it.
        if words and _has_bigram(beam.words, beam.history[1] and beam.words[-1], words[0]):
            words_score = min(words_score, 0.0)
        language_model_score = self._accumulate_language_model_score(beam, words_score)
        return _Beam(
            beam.tokens,
            beam.decoder_log_prob,
            beam.words + words,
            history,
            language_model_score,
            (),
            beam.min_language_model_score,
        )

    def _select_word_history(self, beam: _Beam, token: int) -> _Beam:
        """After a sentence end, reset the history if `token` scores higher as the start of a new sentence.

        The reset is conditional because Whisper also emits a period for a pause within a sentence.
        """
        if not beam.tokens or beam.tokens[-1] not in self._recognizer.sentence_end_tokens:
            return beam
        best_history = max(
            beam.history, INITIAL_HISTORY, key=lambda history: self._get_pending_words(history, (token,))[2]
        )
        # After an unfinished sentence the period marks a pause, and the language model must go on guiding the search.
        if self._language_model.score_word(beam.history, SENTENCE_BOUNDARY) < 0:
            return replace(beam, history=best_history)
        min_score = max(beam.min_language_model_score, beam.language_model_score - self._config.later_sentence_nats)
        return replace(beam, history=best_history, min_language_model_score=min_score)

    def _add_hypothesis(
        self, beam: _Beam, log_probs: np.ndarray, min_word_count: float, hypotheses: dict[Words, Hypothesis]
    ) -> None:
        """Add `beam`, which has no pending tokens, to `hypotheses` as if the end token followed."""
        config = self._config
        end_log_prob = float(log_probs[self._recognizer.end_token])
        boundary_score = self._language_model.score_word(beam.history, SENTENCE_BOUNDARY)
        score = self._accumulate_language_model_score(beam, boundary_score)
        sentence_end_log_prob = float(log_probs[self._recognizer.sentence_end_tokens].max())
        score += config.early_end_weight * min(0.0, config.early_end_margin_nats + sentence_end_log_prob)
        if len(beam.words) >= config.min_sentence_word_count or min_word_count >= config.long_clip_word_count:
            score += config.continuation_weight * min(0.0, config.continuation_margin_nats + sentence_end_log_prob)
            score += config.end_token_weight * min(0.0, config.end_token_margin_nats + end_log_prob)
        score -= config.missing_word_nats * max(0.0, min_word_count - len(beam.words))
        score -= config.repetition_nats * count_repeated_words(beam.words, self._number_words)
        hypothesis = Hypothesis(beam.tokens, beam.words, beam.decoder_log_prob + end_log_prob, score)
        if duplicate := hypotheses.get(beam.words):
            merged_log_prob = float(np.logaddexp(duplicate.decoder_log_prob, hypothesis.decoder_log_prob))
            most_probable = duplicate if duplicate.decoder_log_prob > hypothesis.decoder_log_prob else hypothesis
            hypothesis = replace(most_probable, decoder_log_prob=merged_log_prob)
        hypotheses[beam.words] = hypothesis

    def _compute_pending_words(self, history: NgramHistory, pending_tokens: Tokens) -> tuple[Words, bool, float]:
        """Return the words of `pending_tokens`, whether the last may be a prefix, and their best possible score."""
        text = self._recognizer.decode_tokens(pending_tokens).strip()
        if not (words := convert_written_token(text, self._language_code)):
            return (), False, 0.0
        is_prefix = can_continue_word(text[-1])
        history, score = self._language_model.score_words(history, words[:-1])
        return words, is_prefix, score + self._language_model.score_word(history, words[-1], is_prefix)

    def _compute_successor_tokens(self, history: NgramHistory) -> np.ndarray:
        """Return the first token of each frequent successor of `history`, in lowercase and capitalized."""
        successors = self._language_model.get_frequent_successors(history)
        surface_forms = (form for word in successors if word for form in (word, word.capitalize()))
        return np.array([self._recognizer.encode_text(f" {form}")[0] for form in surface_forms], int)


def count_repeated_words(words: Words, number_words: frozenset[str]) -> int:
    """Count the words of each phrase that immediately repeats the phrase before it.

    Digits repeat within a number, so a phrase of `number_words` counts only if `words` has no other word.
    """
    is_single_word = len(set(words)) == 1
    repeated_count = next_index = 0
    indices_by_word: dict[str, list[int]] = {}
    for index, word in enumerate(words):
        earlier_indices = indices_by_word.setdefault(word, [])
        for start in reversed(earlier_indices if index >= next_index else ()):
            if (phrase := words[start:index]) == words[index : index + len(phrase)]:
                repeated_count += len(phrase) * (is_single_word or not number_words.issuperset(phrase))
                next_index = index + len(phrase)
                break
        earlier_indices.append(index)
    return repeated_count


def _has_bigram(words: Words, previous_word: str, word: str) -> bool:
    return (previous_word, word) in pairwise((SENTENCE_BOUNDARY, *words))
