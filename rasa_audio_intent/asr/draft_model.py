"""Drafts the decoder's next tokens, so that one decoder pass can verify several (speculative decoding)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from rasa_audio_intent.asr.recognizer import WhisperRecognizer, to_decoder_sentence
from rasa_audio_intent.asr.token_tree import Tokens
from rasa_audio_intent.text.vocabulary import VALUE_PLACEHOLDER

# A draft token costs a fifth of a decoder pass, and saves a pass only if the drafts of all beams are correct.
_MIN_DRAFT_PROBABILITY = 0.3
# The weight of the next shorter history's estimate, as a count. It keeps one example from predicting a long draft.
_BACKOFF_COUNT = 2.5
# Reserves probability for utterances that differ from the examples. It also bounds the recursion depth.
_DISCOUNT = 0.9
_HISTORY_LENGTH = 3
_START_TOKEN = -1
_MAX_LAG_TOKENS = 3
# Whisper's spellings of what follows a clock time. The examples have them in other spellings, if at all.
_TIME_SUFFIXES = (" a.m.", " p.m.", " AM.", " PM.", "am.", "pm.", " o'clock")


class DraftModel:
    """Token n-gram counts of `texts`, in Whisper's capitalization. A wrong draft costs only time."""

    def __init__(self, recognizer: WhisperRecognizer, texts: Iterable[str]) -> None:
        self._comma_tokens = recognizer.encode_text(",")
        self._successor_counts: dict[Tokens, Counter[int]] = defaultdict(Counter)
        for text in texts:
            for part_index, part in enumerate(to_decoder_sentence(text).replace(",", "").split(VALUE_PLACEHOLDER)):
                tokens = recognizer.encode_text(part.rstrip())
                if not part_index:  # A later part follows a value, not the start of the utterance.
                    tokens = (_START_TOKEN, *tokens)
                for index, token in enumerate(tokens):
                    for start in range(max(0, index - _HISTORY_LENGTH), index):
                        self._successor_counts[tokens[start:index]][token] += 1
        self._decode_token, self._end_tokens = recognizer.decode_token, recognizer.sentence_end_tokens
        self._time_suffixes = [recognizer.encode_text(suffix) for suffix in _TIME_SUFFIXES]
        self._get_drafts = lru_cache(1 << 12)(self._compute_drafts)

    def generate_draft_paths(self, paths: Sequence[Tokens]) -> Iterator[Tokens]:
        """Yield each of `paths`, extended by each of its drafts."""
        for path in paths:
            if time_suffix := self._complete_time_suffix(path):
                yield path + time_suffix
                continue
            path += self._find_missing_suffix(path, paths)
            yield path
            history = (_START_TOKEN, *(token for token in path if token not in self._comma_tokens))[-_HISTORY_LENGTH:]
            has_comma = path[-1:] == self._comma_tokens
            yield from (
                path + draft for draft in self._get_drafts(history) if not (has_comma and draft[0] in self._end_tokens)
            )

    def _complete_time_suffix(self, path: Tokens) -> Tokens:
        """Return the rest of a suffix that `path` has begun after a numeral."""
        return next(
            (
                suffix[length:]
                for suffix in self._time_suffixes
                for length in range(1, min(len(suffix), len(path)))
                if path[-length:] == suffix[:length] and (self._decode_token(path[-length - 1]) or "")[-1:].isdecimal()
            ),
            (),
        )

    def _find_missing_suffix(self, path: Tokens, other_paths: Sequence[Tokens]) -> Tokens:
        """Return the tokens that follow the last word of `path` at the end of another path.

        A path that lags because of a comma or a longer spelling usually continues like the others.
        """
        has_comma = path[-1:] == self._comma_tokens
        last_tokens = path[-1 - has_comma :][:1]
        # Digits and punctuation repeat, so they identify no position.
        if not (last_tokens and any(map(str.isalpha, self._decode_token(last_tokens[0]) or ""))):
            return ()
        for other_path in other_paths:
            for lag in range(1, min(_MAX_LAG_TOKENS + 1, len(other_path))):
                suffix = other_path[-lag:]
                suffix = suffix[has_comma and suffix[:1] == self._comma_tokens :]
                if other_path[-1 - lag] == last_tokens[0] and suffix:
                    return suffix
        return ()

    def _compute_drafts(self, history: Tokens, probability: float = 1.0) -> list[Tokens]:
        drafts = []
        for token, token_probability in self._estimate_probabilities(history).items():
            if (draft_probability := _DISCOUNT * probability * token_probability) >= _MIN_DRAFT_PROBABILITY:
                suffixes = self._compute_drafts((*history, token)[-_HISTORY_LENGTH:], draft_probability)
                drafts += [(token, *suffix) for suffix in suffixes or [()]]
        return drafts

    def _estimate_probabilities(self, history: Tokens) -> dict[int, float]:
        """Return the probability of each successor of `history`, interpolated with those of its suffixes."""
        probabilities = self._estimate_probabilities(history[1:]) if len(history) > 1 else {}
        if not (counts := self._successor_counts.get(history)):
            return probabilities
        total_count = counts.total() + _BACKOFF_COUNT
        return {
            token: (counts[token] + _BACKOFF_COUNT * probabilities.get(token, 0.0)) / total_count
            for token in probabilities or counts
        }
