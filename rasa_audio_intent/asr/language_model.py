"""A trigram language model of the training examples, which scores a word given the two before it.

A word's *level* is the order of the longest matching n-gram: 0 (out-of-vocabulary), 1, 2 or 3. The score of each level
is estimated from the examples. If a held-out example rarely has a new n-gram, a word of a low level is probably a
recognition error; if it often has, the penalty is small.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.spoken_form import Words, to_spoken_words
from rasa_audio_intent.text.vocabulary import VALUE_PLACEHOLDER, Vocabulary

NgramHistory = tuple[str, str]
SENTENCE_BOUNDARY = ""  # pads the start and the end of a sentence
INITIAL_HISTORY: NgramHistory = (SENTENCE_BOUNDARY, SENTENCE_BOUNDARY)

# The distribution of the four levels among misrecognized words.
_ERROR_LEVEL_PROBABILITIES = np.array([0.72, 0.22, 0.035, 0.025])
# The prior distribution among correct words, which dominates when there are few examples, and its weight in words.
_PRIOR_LEVEL_PROBABILITIES = np.array([0.2, 0.25, 0.15, 0.4])
_PRIOR_WORD_COUNT = 200
_SCORE_WEIGHT = 0.7
_MAX_FREQUENT_SUCCESSORS = 24


class NgramLanguageModel:
    def __init__(self, vocabulary: Vocabulary, language_code: str) -> None:
        self._language_code = language_code
        examples = vocabulary.list_delexicalized_examples()
        self._number_words = list_number_words(language_code) if vocabulary.open_entities else frozenset()
        sentences = {self._to_words(example.text) for example in examples} - {()}
        entity_values = [
            (entity_name, words)
            for entity_name, surface_form in vocabulary.list_entity_values()
            if (words := self._to_words(surface_form))
        ]
        ngram_counts = Counter(
            ngram for words in sentences for ngram in _list_ngrams((*INITIAL_HISTORY, *words, SENTENCE_BOUNDARY))
        )
        self._level_scores = _estimate_level_scores(sentences, ngram_counts).tolist()
        ngram_counts.update(ngram for _, words in entity_values for ngram in _list_ngrams(words))
        # Each list is sorted, for a binary search by prefix. A history has several lists if it borders on an entity.
        successors = defaultdict(list)
        for ngram in sorted(ngram_counts):
            successors[ngram[:-1]].append(ngram[-1])
        self._successor_lists = {history: [words] for history, words in successors.items()}
        self._add_entity_bigrams(examples, entity_values)
        self._frequent_successors = {
            history: sorted(
                (word for word in words if word != VALUE_PLACEHOLDER), key=lambda word: -ngram_counts[history + (word,)]
            )[:_MAX_FREQUENT_SUCCESSORS]
            for history, words in successors.items()
            if history
        }
        self._ngram_counts = ngram_counts

    def has_word(self, word: str) -> bool:
        return (self._to_class(word),) in self._ngram_counts

    def score_word(self, history: NgramHistory, word: str, is_prefix: bool = False) -> float:
        """Return a score in nats, about 0 for an average word. With `is_prefix`, score its best completion."""
        if _continues_value(history[1], word := self._to_class(word)):
            return 0.0
        level = next(
            (length + 1 for length in (2, 1, 0) if self._has_successor(history[2 - length :], word, is_prefix)), 0
        )
        # Out-of-vocabulary words occur in runs. A penalty for each would favor hypotheses that omit them.
        if history[1] != SENTENCE_BOUNDARY and not self.has_word(history[1]):
            return 0.0
        return self._level_scores[level]

    def score_words(self, history: NgramHistory, words: Iterable[str]) -> tuple[NgramHistory, float]:
        """Return the history after `words`, and the sum of their scores."""
        total_score = 0.0
        for word in words:
            total_score += self.score_word(history, word)
            if not _continues_value(history[1], word := self._to_class(word)):
                history = (history[1], word)
        return history, total_score

    def get_frequent_successors(self, history: NgramHistory) -> Sequence[str]:
        """Return the words that follow `history` in the examples, by descending count."""
        return self._frequent_successors.get(history) or self._frequent_successors.get(history[1:], ())

    def _has_successor(self, history: Words, word: str, is_prefix: bool) -> bool:
        for words in self._successor_lists.get(history, ()):
            index = bisect_left(words, word)
            if index < len(words) and (words[index].startswith(word) if is_prefix else words[index] == word):
                return True
        return False

    def _add_entity_bigrams(self, examples: Sequence[Example], entity_values: Sequence[tuple[str, Words]]) -> None:
        """Allow every value of an entity wherever an example has one of its values."""
        preceding_words, following_words, first_words, last_words = (defaultdict(set) for _ in range(4))  # type: ignore[var-annotated]
        for example in examples:
            for entity in example.entities:
                preceding_words[entity.name].add((SENTENCE_BOUNDARY, *self._to_words(example.text[: entity.start]))[-1])
                following_words[entity.name].add((*self._to_words(example.text[entity.end :]), SENTENCE_BOUNDARY)[0])
        self._entity_neighbors = {name: (preceding_words[name], following_words[name]) for name in preceding_words}
        for entity_name, words in entity_values:
            first_words[entity_name].add(words[0])
            last_words[entity_name].add(words[-1])
        for entity_name in first_words:
            # A value may also be a complete utterance, such as the answer to a question.
            for predecessors, successors in (
                (preceding_words[entity_name] | {SENTENCE_BOUNDARY}, first_words[entity_name]),
                (last_words[entity_name], following_words[entity_name] | {SENTENCE_BOUNDARY}),
            ):
                sorted_successors = sorted(successors)
                for word in predecessors:
                    self._successor_lists.setdefault((word,), []).append(sorted_successors)

    def _to_words(self, text: str) -> Words:
        words: list[str] = []
        for word in map(self._to_class, to_spoken_words(text, self._language_code)):
            if not (words and _continues_value(words[-1], word)):
                words.append(word)
        return tuple(words)

    def _to_class(self, word: str) -> str:
        """In a bot with open values, any run of number words is one class, so that no number is preferred."""
        return VALUE_PLACEHOLDER if word in self._number_words else word

    def is_entity_position(self, entity_name: str, previous_word: str, next_word: str) -> bool:
        """Return whether the examples have the entity after `previous_word`, or between a boundary and `next_word`."""
        previous_words, next_words = self._entity_neighbors.get(entity_name, ((), ()))
        if previous_word != SENTENCE_BOUNDARY:
            return self._to_class(previous_word) in previous_words
        return next_word == SENTENCE_BOUNDARY or self._to_class(next_word) in next_words


def _continues_value(previous_word: str, word: str) -> bool:
    return previous_word == VALUE_PLACEHOLDER and word in (VALUE_PLACEHOLDER, "and", "point")


def list_number_words(language_code: str) -> frozenset[str]:
    numerals = " ".join(map(str, (*range(101), 1000, 10**6)))
    return frozenset({*to_spoken_words(numerals, language_code), *(["oh"] if language_code == "en" else [])})


def _list_ngrams(words: Words) -> list[Words]:
    return [words[start : start + order] for order in (1, 2, 3) for start in range(len(words) - order + 1)]


def _estimate_level_scores(sentences: Iterable[Words], ngram_counts: Counter[Words]) -> np.ndarray:
    """Estimate the level distribution of a new sentence by leave-one-out, and return centered log-likelihood ratios."""
    level_counts = _PRIOR_LEVEL_PROBABILITIES * _PRIOR_WORD_COUNT
    for words in sentences:
        padded_words = (*INITIAL_HISTORY, *words, SENTENCE_BOUNDARY)
        held_out_counts = Counter(_list_ngrams(padded_words))
        for end in range(3, len(padded_words) + 1):
            ngrams = (padded_words[end - order : end] for order in (1, 2, 3))
            level_counts[sum(ngram_counts[ngram] > held_out_counts[ngram] for ngram in ngrams)] += 1
    probabilities = level_counts / level_counts.sum()
    log_ratios = np.maximum.accumulate(np.log(probabilities / _ERROR_LEVEL_PROBABILITIES))
    return _SCORE_WEIGHT * (log_ratios - probabilities @ log_ratios)
