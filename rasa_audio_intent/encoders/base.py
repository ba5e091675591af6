"""The base class of audio encoders, and the pooling of frames into embeddings."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import ndimage

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.features import FRAME_SAMPLES, count_speech_frames
from rasa_audio_intent.encoders.head import read_head
from rasa_audio_intent.errors import OptionError
from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.runtime.model_store import PretrainedModel

TEMPORAL_SEGMENT_COUNT = 3
_SEGMENT_INVERSE_TEMPERATURE = 1.5
_SMOOTHING_FRAME_COUNT = 5
_NOISE_FLOOR_FACTOR = 1.5
_MIN_FRAME_WEIGHT = 0.005


class AudioEncoder(ABC):
    """Encodes the output of `extract_speech` as frames of 20 ms. Thread-safe."""

    def __init__(self, model: PretrainedModel, layer: int | str | None, layer_count: int, default_layer: int) -> None:
        self.model = model
        self._head = read_head(model.directory, layer)
        self.layer = layer if isinstance(layer, int) else layer_count if self._head else default_layer
        if not 1 <= self.layer <= layer_count:
            raise OptionError(f"Option 'layer' must be from 1 to {layer_count} for {model.name}, not {layer}.")
        self.identity = compute_digest(model.identity, self.layer, self._head and self._head.layer)

    @abstractmethod
    def encode_frames(self, samples: np.ndarray) -> np.ndarray:
        """Return (frames, dimension). Frames of padding may follow the frames of `samples`."""

    def compute_embedding(self, samples: np.ndarray) -> np.ndarray:
        return self.pool_frames(self.encode_frames(samples), samples)

    def get_frames(self, analysis: ClipAnalysis) -> np.ndarray:
        """Return the result of `encode_frames` for the speech in `analysis`, computed once per clip."""
        return analysis.get_or_compute(self, lambda: self.encode_frames(analysis.speech.samples))

    def get_embedding(self, analysis: ClipAnalysis) -> np.ndarray:
        """Return the result of `compute_embedding` for the speech in `analysis`, computed once per clip."""
        return analysis.get_or_compute(
            ("pooled", self), lambda: self.pool_frames(self.get_frames(analysis), analysis.speech.samples)
        )

    def pool_frames(self, frames: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Return (1 + TEMPORAL_SEGMENT_COUNT, dimension).

        Row 0 is the mean over the speech. The other rows are means weighted toward its start, middle and end.
        """
        speech_frames = frames[: count_speech_frames(len(samples))]
        attention = self._head.compute_attention_weights(speech_frames) if self._head else np.ones(len(speech_frames))
        weights = np.vstack([attention, _compute_segment_weights(samples, len(speech_frames))]).astype(np.float32)
        means = np.einsum("pt,tw->pw", weights / weights.sum(1, keepdims=True), speech_frames)
        return self._head.project_embeddings(means) if self._head else means


def _compute_segment_weights(samples: np.ndarray, frame_count: int) -> np.ndarray:
    """Weight each frame by its power above the noise floor, so that the segments align with a word within noise."""
    frames = np.pad(samples, (0, frame_count * FRAME_SAMPLES))[: frame_count * FRAME_SAMPLES].reshape(frame_count, -1)
    power = ndimage.uniform_filter1d(np.square(frames, dtype=float).mean(1), _SMOOTHING_FRAME_COUNT)
    excess_power = np.maximum(power - _NOISE_FLOOR_FACTOR * np.quantile(power, 0.25), 0)
    weights = excess_power / (excess_power.max() + 1e-12) + _MIN_FRAME_WEIGHT
    positions = (np.cumsum(weights) - weights / 2) / weights.sum() * TEMPORAL_SEGMENT_COUNT
    return weights * np.exp(
        -_SEGMENT_INVERSE_TEMPERATURE * (positions - np.arange(0.5, TEMPORAL_SEGMENT_COUNT)[:, None]) ** 2
    )
