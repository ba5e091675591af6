"""The words that compete with a bot's commands, so that "eight" is not accepted as "right"."""

from collections.abc import Mapping, Sequence

import numpy as np

from rasa_audio_intent.asr.token_tree import Tokens
from rasa_audio_intent.text.phonemes import convert_to_phonemes
from rasa_audio_intent.text.spoken_form import Words


class NegativeWords:
    """It reads only the distribution of the clip's first token, so it costs no decoder pass."""

    def __init__(
        self, spellings_by_word: Mapping[str, Sequence[Tokens]], commands: Sequence[Words], language_code: str
    ) -> None:
        # The first token of a longer spelling also starts other words, so it counts only if there is no other.
        first_tokens = [
            {tokens[0] for tokens in spellings if len(tokens) == 1} or {spellings[0][0]}
            for spellings in spellings_by_word.values()
        ]
        self._tokens = np.array([token for tokens in first_tokens for token in tokens])
        self._start_indices = np.cumsum([0, *map(len, first_tokens[:-1])])
        self._phonemes = convert_to_phonemes([*spellings_by_word, *(words[0] for words in commands)], language_code)
        self._word_phonemes = np.array([self._phonemes[word] for word in spellings_by_word])
        command_phonemes = [self._phonemes[words[0]] for words in commands if len(words) == 1]
        self._is_negative = ~np.isin(self._word_phonemes, command_phonemes)

    def compute_log_probs(self, first_log_probs: np.ndarray) -> np.ndarray:
        """Return each word's log-probability, summed over its spellings."""
        return np.logaddexp.reduceat(first_log_probs[self._tokens], self._start_indices)

    def get_mask(self, first_word: str) -> np.ndarray:
        """Return which words compete with a command that starts with `first_word`: no homophone of it or a command."""
        return self._is_negative & (self._word_phonemes != self._phonemes[first_word])
