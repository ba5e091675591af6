"""A decoder whose output distribution a test specifies. Whisper's tokenizer and `TokenTree` are the real ones."""

from collections import Counter, defaultdict

import numpy as np

from rasa_audio_intent.asr.token_tree import TokenTree

# Far enough below every specified probability that the beam search never selects such a token.
UNSPECIFIED_LOG_PROB = -40.0


class FakeDecoderTree(TokenTree):
    """Assigns each text in `text_probabilities` its probability, factorized over its tokens and the end token."""

    def __init__(self, recognizer, text_probabilities):
        super().__init__(None, {}, np.zeros(0), ())
        self._end_token = recognizer.end_token
        self._successor_probabilities = defaultdict(Counter)
        for text, probability in text_probabilities.items():
            tokens = (*recognizer.encode_text(f" {text}"), recognizer.end_token)
            for index, token in enumerate(tokens):
                self._successor_probabilities[tokens[:index]][token] += probability
        # The prompt is empty, so no expansion computes the root.
        self._run_decoder([()])

    def _run_decoder(self, paths):
        for path in paths:
            log_probs = np.full(self._end_token + 1, UNSPECIFIED_LOG_PROB)
            # A path that is not a prefix of any text ends.
            probabilities = self._successor_probabilities.get(path) or Counter({self._end_token: 1})
            for token, probability in probabilities.items():
                log_probs[token] = np.log(probability / probabilities.total())
            self._next_log_probs[path] = log_probs
