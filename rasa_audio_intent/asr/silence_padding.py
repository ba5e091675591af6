"""Approximates Whisper's padding to 30 s, without encoding the padding of each clip.

Whisper was trained on 30 s windows only, and the silence after the speech is its attention sink. Without that silence,
errors and repetition loops increase. The export therefore encodes a short utterance padded to 30 s, and stores a
subsample of the silent frames. An attention bias weights each stored frame by the number of frames that it represents.
"""

from pathlib import Path

import numpy as np

from rasa_audio_intent.audio.features import MAX_MEL_FRAMES

# "That is all for now", in Piper's ljspeech voice. Silence after speech is encoded differently from pure silence.
SILENCE_PREFIX_PATH = Path(__file__).with_name("silence_prefix.flac")
_FIRST_SILENT_FRAME = 75
_STRIDE_FRAMES = 25
_BLOCK_END_FRAMES = np.arange(_STRIDE_FRAMES, MAX_MEL_FRAMES // 2 + 1, _STRIDE_FRAMES)
KEPT_FRAMES = np.maximum(_BLOCK_END_FRAMES - _STRIDE_FRAMES // 2, _FIRST_SILENT_FRAME)


def compute_attention_bias(frame_count: int, stride: int = 1) -> np.ndarray:
    """Return the log-weight of each of `KEPT_FRAMES`, and then of each mean of `stride` of the clip's frames."""
    represented_frame_counts = np.clip(_BLOCK_END_FRAMES - frame_count, 1e-20, _STRIDE_FRAMES)
    return np.log(np.append(represented_frame_counts, np.full(frame_count // stride, stride))).astype(np.float32)
