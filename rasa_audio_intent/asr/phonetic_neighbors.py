"""Generates a command's negatives: the words of Whisper's vocabulary, grouped by their phonetic distance from it."""

import json
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from rasa_audio_intent.asr.recognizer import WhisperRecognizer
from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.text.phonemes import convert_to_phonemes

# The maximum edit distance of a neighbor's phonemes, as a fraction of their count.
_MAX_NEIGHBOR_DISTANCE = 0.5
_TOP_TOKEN_COUNT = 400
_MAX_WORD_LENGTH = 8
_MIN_GROUP_LOG_PROB = -12.0
_CACHE_NAMESPACE = "token-phonemes-v1"


class PhoneticNeighbors:
    """It reads only the distribution of the clip's first token, so it costs no decoder pass."""

    def __init__(self, words: Sequence[str], recognizer: WhisperRecognizer, language_code: str) -> None:
        self._word_phonemes = convert_to_phonemes(words, language_code)
        self._token_phonemes = _load_token_phonemes(recognizer, language_code)

    def compute_group_log_probs(self, word: str, own_tokens: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """Sum `log_probs` over three groups: `own_tokens` with the homophones of `word`, its neighbors, the rest."""
        top_count = min(_TOP_TOKEN_COUNT, len(log_probs))
        tokens = np.argpartition(log_probs, -top_count)[-top_count:]
        phonemes = [self._token_phonemes.get(token, "") for token in tokens.tolist()]
        [distances] = process.cdist([self._word_phonemes[word]], phonemes, scorer=Levenshtein.normalized_distance)
        distances[np.isin(tokens, own_tokens)] = 0
        groups = np.digitize(distances, [0, _MAX_NEIGHBOR_DISTANCE], right=True)
        return np.log(np.bincount(groups, np.exp(log_probs[tokens]), minlength=3) + np.exp(_MIN_GROUP_LOG_PROB))


def _load_token_phonemes(recognizer: WhisperRecognizer, language_code: str) -> dict[int, str]:
    """The conversion takes over a second, so it is cached on disk."""
    cache, key = recognizer.model.cache, compute_digest(recognizer.identity, language_code, version("piper-tts"))
    if (entry := cache.get_entry(_CACHE_NAMESPACE, key)) is None:
        entry = json.dumps(list(_convert_tokens_to_phonemes(recognizer, language_code).items())).encode()
        cache.try_put_entry(_CACHE_NAMESPACE, key, entry)
    return dict(json.loads(entry))


def _convert_tokens_to_phonemes(recognizer: WhisperRecognizer, language_code: str) -> dict[int, str]:
    """Map each token that starts a word to its phonemes."""
    texts = ((token, recognizer.decode_tokens((token,))) for token in range(recognizer.end_token))
    words = {
        token: text[1:].lower()
        for token, text in texts
        if text.startswith(" ") and text[1:].isalpha() and len(text[1:]) <= _MAX_WORD_LENGTH
    }
    phonemes = convert_to_phonemes(words.values(), language_code)
    return {token: phonemes[word] for token, word in words.items()}
