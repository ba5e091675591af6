"""Selects the encoder's frame rate for a clip.

Adjacent frames are nearly equal after the encoder's first layers, so the later layers and the decoder can process the
mean of each pair. That saves a third of the encoder's time, but loses words in noise and the detail of a command.
"""

import numpy as np

from rasa_audio_intent.audio.features import FRAME_SAMPLES

POOLED_STRIDE = 2
_MIN_POOLED_FRAME_COUNT = 75
# The ratio of the loud frames' power to the quiet ones', 30 dB. Noise at an SNR of 5 dB leaves about 15 dB.
_MIN_DYNAMIC_RANGE = 1e3
_POWER_QUANTILES = (0.1, 0.9)


def count_unpooled_layers(layer_count: int) -> int:
    return min(max(2, layer_count // 3), layer_count - 1)


def select_frame_stride(samples: np.ndarray) -> int:
    """Return the number of frames to pool into one: `POOLED_STRIDE` for a clean sentence, and otherwise 1."""
    frame_count = len(samples) // FRAME_SAMPLES
    if frame_count < _MIN_POOLED_FRAME_COUNT:
        return 1
    frames = samples[: frame_count * FRAME_SAMPLES].reshape(frame_count, FRAME_SAMPLES)
    noise_power, speech_power = np.quantile(frames.var(1), _POWER_QUANTILES)
    return POOLED_STRIDE if speech_power > _MIN_DYNAMIC_RANGE * noise_power else 1
