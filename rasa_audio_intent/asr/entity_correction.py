"""Replaces out-of-vocabulary words with phonetically similar entity values, where rescoring favors the value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from rapidfuzz import fuzz, process

from rasa_audio_intent.asr.language_model import INITIAL_HISTORY, SENTENCE_BOUNDARY, NgramLanguageModel
from rasa_audio_intent.asr.recognizer import WhisperRecognizer
from rasa_audio_intent.asr.token_tree import Tokens, TokenTree
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.numbers import NumberParser
from rasa_audio_intent.text.phonemes import convert_to_phonemes
from rasa_audio_intent.text.spoken_form import to_spoken_words
from rasa_audio_intent.text.vocabulary import FREE_TEXT, Vocabulary

_MAX_SPAN_LENGTH = 3  # in written tokens, which are separated by spaces
_MIN_PHONEME_SIMILARITY = 65  # from 0 to 100
_MAX_CANDIDATE_COUNT = 3
_MAX_CORRECTION_COUNT = 3
# The decoder's log-probability of a rare name is low for its spelling too, not only for its acoustics. To compensate,
# a candidate gets a bonus for each matching phoneme, less a larger penalty for each mismatch.
_PHONEME_MATCH_NATS = 1.5
_PHONEME_MISMATCH_NATS = 3.5
# The prior log-odds of a phrase that the bot has asked for or hinted at.
_EXPECTED_PHRASE_NATS = 4.0
_MIN_EXPECTED_PHONEME_SIMILARITY = 50
# In written tokens. A replacement affects the log-probabilities of only the next few tokens.
_RIGHT_CONTEXT_LENGTH = 2


@dataclass(frozen=True)
class _Candidate:
    """An entity value that may replace `written_tokens[start:end]`."""

    similarity: float
    start: int
    end: int
    surface_form: str
    score_bonus: float
    is_expected: bool = False


class EntityCorrector:
    def __init__(
        self,
        recognizer: WhisperRecognizer,
        language_model: NgramLanguageModel,
        vocabulary: Vocabulary,
        language_code: str,
    ) -> None:
        self._recognizer = recognizer
        self._language_model = language_model
        self._language_code = language_code
        self._number_parser = NumberParser(language_code)
        free_text_entities = {
            entity_format.entity for entity_format in vocabulary.formats if entity_format.type == FREE_TEXT
        }
        self._entities_by_form: dict[str, list[str]] = {}
        for entity_name, surface_form in vocabulary.list_entity_values():
            # The numbers in a free-text value, such as a street address, belong to that example alone.
            if entity_name not in free_text_entities or not any(map(str.isdecimal, surface_form)):
                self._entities_by_form.setdefault(surface_form, []).append(entity_name)
        self._surface_forms = list(self._entities_by_form)
        self._value_phonemes = self._phonemize_texts(self._surface_forms)
        self._example_words = {to_spoken_words(example.text, language_code) for example in vocabulary.examples}
        self._get_entity_phrases = lru_cache(1 << 6)(self._list_entity_phrases)

    def correct_entities(self, tree: TokenTree, tokens: Tokens, context: DialogueContext = EMPTY_CONTEXT) -> str:
        """Return the text of `tokens`, with a span replaced wherever a similar entity value or hint scores higher."""
        written_tokens = self._recognizer.decode_tokens(tokens).split()
        candidates = sorted(
            self._find_expected_candidates(written_tokens, context), key=lambda candidate: -candidate.similarity
        )
        if corrected := self._select_correction(tree, written_tokens, candidates[:_MAX_CANDIDATE_COUNT]):
            return " ".join(corrected)
        hint_words = {
            word for phrase in context.expected_phrases for word in to_spoken_words(phrase, self._language_code)
        }
        for _ in range(_MAX_CORRECTION_COUNT if self._surface_forms else 0):
            candidates = sorted(
                self._find_candidates(written_tokens, hint_words), key=lambda candidate: -candidate.similarity
            )
            if not (corrected := self._select_correction(tree, written_tokens, candidates[:_MAX_CANDIDATE_COUNT])):
                break
            written_tokens = corrected
        return " ".join(written_tokens)

    def _find_candidates(self, written_tokens: list[str], hint_words: set[str]) -> Iterator[_Candidate]:
        words = [to_spoken_words(written_token, self._language_code) for written_token in written_tokens]
        is_out_of_vocabulary = [
            not all(self._language_model.has_word(word) or word in hint_words for word in token_words)
            for token_words in words
        ]
        if not any(is_out_of_vocabulary):
            return
        spans = [span for span in _list_spans(len(written_tokens)) if any(is_out_of_vocabulary[slice(*span)])]
        phrases = self._surface_forms, self._value_phonemes
        for candidate in self._match_spans(written_tokens, spans, *phrases, _MIN_PHONEME_SIMILARITY):
            previous_word = (SENTENCE_BOUNDARY, *chain(*words[: candidate.start]))[-1]
            next_word = (*chain(*words[candidate.end :]), SENTENCE_BOUNDARY)[0]
            # A common word is a value ("check" for "Czech") only at a position where the examples have that entity.
            if (
                candidate.similarity < 100
                or not self._is_common_word(written_tokens, candidate)
                or any(
                    self._language_model.is_entity_position(entity_name, previous_word, next_word)
                    for entity_name in self._entities_by_form[candidate.surface_form]
                )
            ):
                yield candidate

    def _find_expected_candidates(self, written_tokens: list[str], context: DialogueContext) -> Iterator[_Candidate]:
        """Yield the expected phrases that sound like any span, unless the text already has one or is an example."""
        entity_phrases, entity_phonemes = self._get_entity_phrases(context.expected_entities)
        if not (entity_phrases or context.expected_phrases):
            return
        if to_spoken_words(" ".join(written_tokens), self._language_code) in self._example_words:
            return
        phrases = [*context.expected_phrases, *entity_phrases]
        phonemes = [*self._phonemize_texts(context.expected_phrases), *entity_phonemes]
        spans = _list_spans(len(written_tokens))
        candidates = list(self._match_spans(written_tokens, spans, phrases, phonemes, _MIN_EXPECTED_PHONEME_SIMILARITY))
        for candidate in candidates:
            span_words = to_spoken_words(" ".join(written_tokens[candidate.start : candidate.end]), self._language_code)
            if span_words == to_spoken_words(candidate.surface_form, self._language_code):
                return
        for candidate in candidates:
            yield replace(candidate, score_bonus=candidate.score_bonus + _EXPECTED_PHRASE_NATS, is_expected=True)

    def _match_spans(
        self,
        written_tokens: list[str],
        spans: Sequence[tuple[int, int]],
        phrases: Sequence[str],
        phrase_phonemes: Sequence[str],
        min_similarity: float,
    ) -> Iterator[_Candidate]:
        token_phonemes = self._phonemize_texts(written_tokens)
        for start, end in spans:
            span_phonemes = "".join(token_phonemes[start:end])
            matches = process.extract(
                span_phonemes, phrase_phonemes, scorer=fuzz.ratio, score_cutoff=min_similarity, limit=2
            )
            for value_phonemes, similarity, index in matches:
                score_bonus = _compute_score_bonus(span_phonemes, value_phonemes, similarity)
                yield _Candidate(similarity, start, end, phrases[index], score_bonus)

    def _list_entity_phrases(self, entity_names: tuple[str, ...]) -> tuple[list[str], list[str]]:
        """Return the surface forms of the entities, and their phonemes."""
        indices = [
            index
            for index, names in enumerate(self._entities_by_form.values())
            if any(name in entity_names for name in names)
        ]
        return [self._surface_forms[index] for index in indices], [self._value_phonemes[index] for index in indices]

    def _is_common_word(self, written_tokens: list[str], candidate: _Candidate) -> bool:
        """Return whether the span is one frequent word, which Whisper's vocabulary has in lower case."""
        words = [token.strip(".,?!") for token in written_tokens[candidate.start : candidate.end]]
        is_proper_noun = candidate.start > 0 and words[0].istitle()
        return len(words) == 1 and not is_proper_noun and len(self._recognizer.encode_text(f" {words[0].lower()}")) == 1

    def _select_correction(
        self, tree: TokenTree, written_tokens: list[str], candidates: list[_Candidate]
    ) -> list[str] | None:
        """Return `written_tokens` with the replacement that raises the score most, or None if none raises it."""
        corrections = []
        for candidate in candidates:
            start, end, surface_form = candidate.start, candidate.end, candidate.surface_form
            last_token = written_tokens[end - 1]
            punctuation = last_token[len(last_token.rstrip(".,?!")) :]
            sentence_case_form = surface_form if start else surface_form[:1].upper() + surface_form[1:]
            digit_forms = self._number_parser.to_digit_forms(to_spoken_words(surface_form, self._language_code))
            for form in dict.fromkeys([sentence_case_form, surface_form.title(), *digit_forms]):
                corrected = [*written_tokens[:start], form + punctuation, *written_tokens[end:]]
                prefixes = written_tokens[: end + _RIGHT_CONTEXT_LENGTH], corrected[: start + 1 + _RIGHT_CONTEXT_LENGTH]
                paths = [self._recognizer.encode_text(" " + " ".join(prefix)) for prefix in prefixes]
                corrections.append((candidate, corrected, paths))
        tree.expand_paths(path[:-1] for _, _, paths in corrections for path in paths)
        original_score = self._compute_language_model_score(written_tokens) if corrections else 0.0
        gains = [
            (
                tree.score_tokens(corrected_path)
                - tree.score_tokens(original_path)
                # The language model lacks the words of a hint, so it does not judge an expected phrase.
                + (0 if candidate.is_expected else self._compute_language_model_score(corrected) - original_score)
                + candidate.score_bonus,
                corrected,
            )
            for candidate, corrected, (original_path, corrected_path) in corrections
        ]
        gain, corrected = max(gains, default=(0.0, written_tokens))
        return " ".join(corrected).split() if gain > 0 else None

    def _compute_language_model_score(self, written_tokens: list[str]) -> float:
        """Unlike the score in the beam search, this one has no lower bound."""
        words = to_spoken_words(" ".join(written_tokens), self._language_code)
        return self._language_model.score_words(INITIAL_HISTORY, (*words, SENTENCE_BOUNDARY))[1]

    def _phonemize_texts(self, texts: Sequence[str]) -> list[str]:
        spoken_texts = [to_spoken_words(text, self._language_code) for text in texts]
        phonemes = convert_to_phonemes((word for words in spoken_texts for word in words), self._language_code)
        return ["".join(phonemes[word] for word in words) for words in spoken_texts]


def _list_spans(token_count: int) -> list[tuple[int, int]]:
    return [
        (start, end)
        for start in range(token_count)
        for end in range(start + 1, min(start + _MAX_SPAN_LENGTH, token_count) + 1)
    ]


def _compute_score_bonus(span_phonemes: str, value_phonemes: str, similarity: float) -> float:
    """Return the bonus in nats. `similarity` is the `fuzz.ratio` of the two phoneme strings."""
    match_count = similarity / 100 * (len(span_phonemes) + len(value_phonemes)) / 2
    mismatch_count = max(len(span_phonemes), len(value_phonemes)) - match_count
    if not mismatch_count:
        # No audio can distinguish homophones, so the entity value always ranks first.
        return 1e3 * match_count
    penalty = _PHONEME_MISMATCH_NATS * (mismatch_count + (mismatch_count > 0))
    return max(0.0, _PHONEME_MATCH_NATS * match_count - penalty)
