"""Decodes the values of a transcript again, without the language model, and estimates their confidence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.special import log_softmax, logsumexp, softmax

from rasa_audio_intent.asr.recognizer import WhisperRecognizer
from rasa_audio_intent.asr.token_tree import Tokens, TokenTree
from rasa_audio_intent.text.values.base import ValueFormat, ValueState
from rasa_audio_intent.text.values.cardinals import DIGIT_BY_WORD, NUMBER_WORDS
from rasa_audio_intent.text.values.dates import MONTH_BY_WORD
from rasa_audio_intent.text.values.emails import EmailFormat
from rasa_audio_intent.text.values.finder import FormattedValue, ValueFinder
from rasa_audio_intent.text.values.pattern import SPELLING_FORMAT, PatternFormat
from rasa_audio_intent.text.values.symbols import NATO_WORDS

_KEY_PART_PATTERN = re.compile(r"(?<=\d)[.:](?=\d)|(?<![\w.])-(?=\d)|\d|[^\W\d_]+(?:'[a-z]+)?|[$£€@]")
_REPEAT_PATTERN = re.compile(r"-?(\w)-\1(-\1)?-?")
_LETTERS_PER_TOKEN = 3
_VALUE_WORDS = frozenset(
    {*NUMBER_WORDS, *MONTH_BY_WORD, *NATO_WORDS, "am", "pm", "oh", "double", "triple", "minus", "point", "cents"}
)


@dataclass(frozen=True)
class ValueSearchConfig:
    """The tuned constants of `ValueSearch`. Margins and bonuses are in nats."""

    # The narrow search only looks for alternatives to a valid value, and most of its paths are already decoded.
    beam_count: int = 4
    beam_margin_nats: float = 3.5
    # The wide search runs if the expected value is missing or breaks its format.
    wide_beam_count: int = 8
    wide_beam_margin_nats: float = 7.0
    # The prior log-odds that an answer has the requested format.
    valid_value_bonus_nats: float = 4.0
    end_margin_nats: float = 2.5  # a path may end only where that is this close to the most probable token
    extra_token_count: int = 12  # by which a path may exceed twice the first pass's tokens
    draft_token_count: int = 3
    # Below this margin of probability, the values are scored again in a second spelling.
    confident_margin: float = 0.95
    rescored_candidate_count: int = 4
    second_spelling_weight: float = 0.7
    # Whisper's vocabulary has frequent words and names in few tokens, which makes it a prior for a spelled word.
    word_token_nats: float = 1.0


@dataclass(frozen=True)
class ValueCandidate:
    """The transcripts that have the same values."""

    tokens: Tokens  # of the most probable transcript
    values: tuple[FormattedValue, ...]
    has_favored_value: bool  # a valid one in a format that the bot asked for, or that the transcript resembles
    score: float

    @property
    def written_forms(self) -> tuple[str, ...]:
        return tuple(value.match.written_form for value in self.values)


class ValueSearch:
    def __init__(self, recognizer: WhisperRecognizer, finder: ValueFinder, config: ValueSearchConfig) -> None:
        self._recognizer = recognizer
        self._finder = finder
        self._config = config

    def decode_candidates(
        self, tree: TokenTree, first_pass_paths: Sequence[Tokens], expected_formats: Sequence[ValueFormat]
    ) -> list[ValueCandidate]:
        """Return candidates by descending score; none if the first pass's best path has no value to search for."""
        config = self._config
        text = self._recognizer.decode_tokens(first_pass_paths[0])
        favored_formats = expected_formats or self._finder.find_implied_formats(text)
        build_candidate = partial(self._build_candidate, expected_formats, favored_formats)
        first_pass = build_candidate(first_pass_paths[0], 0.0)
        if not (first_pass.values or favored_formats) or _is_far_from_complete(first_pass):
            return []
        build_candidate = partial(build_candidate, first_pass=first_pass)
        is_wide = bool(favored_formats) and not first_pass.has_favored_value
        prefix = self._get_prefix(first_pass)
        has_words = any(
            isinstance(value_format, EmailFormat)
            for value_format in (*favored_formats, *(value.format for value in first_pass.values))
        )
        candidates: dict[tuple[str, ...], ValueCandidate] = {}
        for path, log_prob in self._search_paths(tree, prefix, first_pass.tokens, has_words, is_wide):
            candidate = build_candidate(path, log_prob)
            best = candidates.get(candidate.written_forms)
            score = float(np.logaddexp(best.score, candidate.score)) if best else candidate.score
            # The first pass's other words are more reliable, because the language model took part in choosing them.
            best = first_pass if candidate.written_forms == first_pass.written_forms else best or candidate
            candidates[candidate.written_forms] = replace(best, score=score)
        for path in first_pass_paths[: config.rescored_candidate_count]:
            candidate = build_candidate(
                path, tree.score_tokens((*path, self._recognizer.end_token)) - tree.score_tokens(prefix)
            )
            if candidate.values or path is first_pass.tokens:
                candidates.setdefault(candidate.written_forms, candidate)
        if not favored_formats:
            # Only the language model can tell "two lattes" from "to lattes", so the first pass's value is not dropped.
            candidates.pop((), None)
        ranking = sorted(candidates.values(), key=lambda candidate: -candidate.score)
        if min(compute_margins(ranking).values(), default=1.0) < config.confident_margin:
            ranking = self._rescore_candidates(tree, ranking)
        return ranking

    def _rescore_candidates(self, tree: TokenTree, ranking: list[ValueCandidate]) -> list[ValueCandidate]:
        """Redistribute the probability of the best candidates that have values, by their scores in a second spelling.

        Numerals drop and double digits, and "$250" also stands for "two thousand fifty". Words make other errors.
        """
        config = self._config
        candidates = [candidate for candidate in ranking if candidate.values][: config.rescored_candidate_count]
        if len(candidates) < 2:
            return ranking
        spellings = [{self._respell_values(candidate, flag) for flag in (False, True)} for candidate in candidates]
        tree.expand_paths(path for paths in spellings for path in paths)
        end_tokens = self._recognizer.sentence_end_tokens
        second_scores = [
            logsumexp([tree.score_tokens(path) + tree.get_next_log_probs(path)[end_tokens] for path in paths])
            for paths in spellings
        ]
        scores = np.array([candidate.score for candidate in candidates])
        new_scores = log_softmax(scores + config.second_spelling_weight * np.array(second_scores)) + logsumexp(scores)
        rescored = [replace(candidate, score=float(score)) for candidate, score in zip(candidates, new_scores)]
        # The remaining candidates were not rescored, so they keep their scores.
        others = [candidate for candidate in ranking if candidate not in candidates]
        return sorted([*rescored, *others], key=lambda candidate: -candidate.score)

    def _respell_values(self, candidate: ValueCandidate, has_repeat_words: bool) -> Tokens:
        text = self._recognizer.decode_tokens(candidate.tokens)
        for value in reversed(candidate.values):
            if isinstance(value.format, PatternFormat):
                spelling = "-".join(filter(str.isalnum, value.match.written_form.upper()))
                if has_repeat_words:
                    spelling = _REPEAT_PATTERN.sub(
                        lambda match: f" {'triple' if match[2] else 'double'} {match[1]} ", spelling
                    )
            else:
                spelling = (
                    value.format.to_spoken_form(value.match.written_form)
                    .replace("A.M.", "a.m.")
                    .replace("P.M.", "p.m.")
                )
            text = text[: value.match.start] + spelling + text[value.match.end :]
        return self._recognizer.encode_text(" " + " ".join(text.split()).rstrip(".?! "))

    def _build_candidate(
        self,
        expected_formats: Sequence[ValueFormat],
        favored_formats: Sequence[ValueFormat],
        tokens: Tokens,
        log_prob: float,
        first_pass: ValueCandidate | None = None,
    ) -> ValueCandidate:
        values = self._finder.find_values(self._recognizer.decode_tokens(tokens), expected_formats)
        answer = max(
            (value for value in values if value.format in favored_formats),
            key=lambda value: (value.match.state.is_valid, len(value.match.written_form)),
            default=None,
        )
        # Beside the answer, a partial match is something else, such as the house number before a zip code.
        values = [value for value in values if value.match.state.is_valid or value is answer]
        has_favored_value = answer is not None and answer.match.state.is_valid
        has_bonus = answer is not None and has_favored_value and not (first_pass and _is_invented(answer, first_pass))
        score = log_prob + self._config.valid_value_bonus_nats * has_bonus
        if answer and answer.format is SPELLING_FORMAT:
            word = answer.match.written_form.title()
            # Counted from the average for its length, so that the prior favors neither a shorter word nor no word.
            token_count = len(self._recognizer.encode_text(f" {word}")) - len(word) / _LETTERS_PER_TOKEN
            score -= self._config.word_token_nats * token_count
        return ValueCandidate(tokens, tuple(values), has_favored_value, score)

    def _get_prefix(self, candidate: ValueCandidate) -> Tokens:
        """Return the tokens before the first value."""
        offset = candidate.values[0].match.start if candidate.values else -1
        prefixes = (candidate.tokens[:length] for length in range(1, len(candidate.tokens) + 1))
        return next((prefix[:-1] for prefix in prefixes if len(self._recognizer.decode_tokens(prefix)) > offset), ())

    def _search_paths(
        self, tree: TokenTree, prefix: Tokens, first_pass: Tokens, has_words: bool, is_wide: bool
    ) -> list[tuple[Tokens, float]]:
        """Return complete paths from `prefix` with their log-probabilities, the most probable first.

        Paths that differ only in punctuation or in ordinary words are merged, so every beam holds another value.
        """
        recognizer, config = self._recognizer, self._config
        beam_count = config.wide_beam_count if is_wide else config.beam_count
        margin_nats = config.wide_beam_margin_nats if is_wide else config.beam_margin_nats
        beams, finished = [(prefix, 0.0)], []
        for _ in range(2 * (len(first_pass) - len(prefix)) + config.extra_token_count):
            tree.expand_paths(
                [
                    path + _draft_tokens(path, first_pass, config.draft_token_count)
                    for path, _ in beams
                    if path not in tree
                ]
            )
            extensions = []
            for path, log_prob in beams:
                log_probs = tree.get_next_log_probs(path)
                # Every token lowers the score, so a truncated path would win if it could end anywhere.
                min_end_log_prob = log_probs.max() - config.end_margin_nats
                if log_probs[recognizer.end_token] > min_end_log_prob:
                    finished.append((path, log_prob + float(log_probs[recognizer.end_token])))
                threshold = log_probs[: recognizer.end_token].max() - margin_nats
                probable_tokens = np.flatnonzero(log_probs[: recognizer.end_token] > threshold)
                for token in probable_tokens[np.argsort(-log_probs[probable_tokens])[: 2 * beam_count]].tolist():
                    is_early_end = token in recognizer.sentence_end_tokens and log_probs[token] <= min_end_log_prob
                    if recognizer.decode_token(token) is not None and not is_early_end:
                        extensions.append(((*path, token), log_prob + float(log_probs[token])))
            extensions.sort(key=lambda extension: -extension[1])
            threshold = max((log_prob for _, log_prob in (*finished, *extensions[:1])), default=0.0) - margin_nats
            merged: dict[str, tuple[Tokens, float]] = {}
            for path, log_prob in extensions:
                if log_prob > threshold:
                    key = _compute_merge_key(recognizer.decode_tokens(path[len(prefix) :]), has_words)
                    best_path, best_log_prob = merged.get(key, (path, -np.inf))
                    merged[key] = best_path, float(np.logaddexp(best_log_prob, log_prob))
            if not (beams := sorted(merged.values(), key=lambda beam: -beam[1])[:beam_count]):
                break
        finished.sort(key=lambda path: -path[1])
        return [(path, log_prob) for path, log_prob in finished if log_prob > finished[0][1] - 2 * margin_nats][
            : 4 * beam_count
        ]


def compute_margins(candidates: Sequence[ValueCandidate]) -> dict[str, float]:
    """Return, for each written form of the best candidate, its probability less that of its best competitor."""
    probabilities = softmax([candidate.score for candidate in candidates]).tolist()
    margins = {}
    for written_form in candidates[0].written_forms:
        supporting, competing = [0.0], [0.0]
        for candidate, probability in zip(candidates, probabilities):
            (supporting if written_form in candidate.written_forms else competing).append(probability)
        margins[written_form] = max(sum(supporting) - max(competing), 0.0)
    return margins


def _is_far_from_complete(candidate: ValueCandidate) -> bool:
    """Return whether the only value lacks two digits or more, as at most pauses of a dictation. See `_is_invented`."""
    if len(candidate.values) != 1:
        return False
    value_format, match = candidate.values[0].format, candidate.values[0].match
    if not isinstance(value_format, PatternFormat) or value_format.has_letters or match.state.is_valid:
        return False
    return value_format.format_symbols(f"{match.written_form}1")[1] is ValueState.INCOMPLETE


def _is_invented(value: FormattedValue, first_pass: ValueCandidate) -> bool:
    """Return whether a digit pattern is more than one digit away from the first pass: "467 street" is not 46733."""
    if not isinstance(value.format, PatternFormat) or value.format.has_letters or first_pass.has_favored_value:
        return False
    digits, *first_pass_digits = (
        re.sub(r"\D", "", text) for text in (value.match.written_form, *first_pass.written_forms)
    )
    return bool(first_pass_digits) and all(Levenshtein.distance(digits, other) > 1 for other in first_pass_digits)


def _draft_tokens(path: Tokens, first_pass: Tokens, token_count: int) -> Tokens:
    """A path that left the first pass usually continues like it."""
    indices = (index for index in range(len(path) - 2, len(path) + 1) if first_pass[index : index + 1] == path[-1:])
    start = next(indices, len(path) - 1) + 1
    return first_pass[start : start + token_count]


def _compute_merge_key(text: str, has_words: bool) -> str:
    """Return the parts of `text` that can belong to a value. The last word counts too, since it may be unfinished."""
    return "".join(_normalize_key_part(part, has_words) for part in _KEY_PART_PATTERN.findall(text)) + " " * (
        not text[-1:].isalnum()
    )


@lru_cache(1 << 12)
def _normalize_key_part(part: str, has_words: bool) -> str:
    word = part.lower()
    is_kept = has_words or len(part) == 1 or part.isupper() or word in _VALUE_WORDS
    return DIGIT_BY_WORD.get(word, word) if is_kept else ""
