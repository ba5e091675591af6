"""Detects whether a clip has speech. The VAD misses short words and Whisper hallucinates them, so both are combined."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from rasa_audio_intent.asr.beam_search import Hypothesis
from rasa_audio_intent.audio.vad import TrimmedSpeech

# Fitted by `python -m benchmarks.constants`. Rows: the features of the clip, and of its denoised copy.
PRESENCE_WEIGHTS = np.array([[0.49, 0.82, 0.14, 0.18, -0.03], [1.22, -1.61, 0.73, 0.32, -0.48]])
PRESENCE_BIAS = -3.34
# Without these limits, a repetition loop or a long sentence in noise would outweigh the other features.
_MAX_REPEATED_WORD_COUNT = 3
_MAX_WORD_COUNT = 6


def compute_speech_features(speech: TrimmedSpeech, no_speech_log_prob: float, hypothesis: Hypothesis) -> list[float]:
    """Return the features of one signal. `no_speech_log_prob` is that of Whisper's no-speech token."""
    probabilities = [speech.max_speech_probability, np.exp(no_speech_log_prob)]
    vad_logit, no_speech_logit = logit(np.clip(probabilities, 1e-3, 1 - 1e-3))
    word_count = max(len(set(hypothesis.words)), min(len(hypothesis.words), _MAX_REPEATED_WORD_COUNT))
    doubtful_word_count = min(word_count, _MAX_WORD_COUNT) * (1 - np.exp(hypothesis.mean_token_log_prob))
    log_duration = np.log(speech.duration_seconds)
    return [vad_logit, no_speech_logit, hypothesis.mean_token_log_prob, log_duration, doubtful_word_count]


def compute_speech_probability(speech_features: ArrayLike) -> float:
    """`speech_features` are those of the clip, followed by those of its denoised copy, or by its own again."""
    return float(expit(np.dot(PRESENCE_WEIGHTS.ravel(), speech_features) + PRESENCE_BIAS))
