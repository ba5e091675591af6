"""Decides how much of an utterance's previous parse still holds after the caller has gone on speaking.

Reused frames and tokens have not attended to the later audio, so the last of them are computed again.
"""

from collections.abc import Collection, Sequence

import numpy as np

from rasa_audio_intent.audio.features import FRAME_SAMPLES

_RECOMPUTED_FRAME_COUNT = 35
# A shorter prefix saves little time, so the result of a short utterance stays exact.
_MIN_REUSED_FRAME_COUNT = 40
_MIN_CORRELATION = 0.9
_RECOMPUTED_WORD_COUNT = 3


def count_reusable_frames(previous_samples: np.ndarray, samples: np.ndarray) -> int:
    """Return how many leading frames both have in common. Their gains may differ, and so may their trimmed pauses."""
    frame_count = min(len(previous_samples), len(samples)) // FRAME_SAMPLES
    frames = np.stack([signal[: frame_count * FRAME_SAMPLES] for signal in (previous_samples, samples)])
    frames = frames.reshape(2, frame_count, FRAME_SAMPLES)
    frames -= frames.mean(2, keepdims=True)
    is_different = frames.prod(0).sum(1) < _MIN_CORRELATION * np.linalg.norm(frames, axis=2).prod(0)
    reusable_count = min(frame_count - _RECOMPUTED_FRAME_COUNT, int(np.append(is_different, True).argmax()))
    return reusable_count if reusable_count >= _MIN_REUSED_FRAME_COUNT else 0


def count_stable_tokens(token_texts: Sequence[str], number_words: Collection[str]) -> int:
    """Return how many leading tokens precede the last few ordinary words.

    Later speech changes how the start of a value is written, so numbers and letters do not count.
    """
    word_indices = [index for index, text in enumerate(token_texts) if _is_ordinary_word(text, number_words)]
    return word_indices[-_RECOMPUTED_WORD_COUNT] if len(word_indices) >= _RECOMPUTED_WORD_COUNT else 0


def ends_with_word(token_texts: Sequence[str], number_words: Collection[str]) -> bool:
    """Return False after a number or a letter. Its frames are not reusable, because repeated digits would be lost."""
    last_word_start = next((text for text in reversed(token_texts) if text.startswith(" ")), "")
    return _is_ordinary_word(last_word_start, number_words)


def _is_ordinary_word(token_text: str, number_words: Collection[str]) -> bool:
    word = token_text[1:].lower()
    return token_text.startswith(" ") and len(word) > 1 and word.isalpha() and word not in number_words
