"""Runs Whisper's encoder on a clip, continuing from an earlier clip of the same utterance."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rasa_audio_intent.asr.prefix_reuse import count_reusable_frames
from rasa_audio_intent.asr.silence_padding import KEPT_FRAMES, compute_attention_bias
from rasa_audio_intent.audio.features import compute_log_mel
from rasa_audio_intent.runtime.onnx_model import OnnxModel

# The keys and values of each layer, by input name. Each has shape (frames, dimension).
EncoderCache = dict[str, np.ndarray]


@dataclass(frozen=True)
class EncodedSpeech:
    samples: np.ndarray
    frames: np.ndarray  # each represents `stride` frames of 20 ms
    stride: int
    cache: EncoderCache  # its first layers are not pooled

    @property
    def frame_count(self) -> int:
        """Before pooling."""
        return len(self.frames) * self.stride


class SpeechEncoder:
    def __init__(self, model_path: Path, config: dict[str, Any]) -> None:
        self._model = OnnxModel(model_path)
        self._mel_band_count = config["num_mel_bins"]
        self._empty_frames = np.empty((0, config["d_model"]), np.float32)
        self._empty_cache = {name.replace("grown", "past"): self._empty_frames for name in self._model.output_names[1:]}

    def encode_speech(
        self, samples: np.ndarray, stride: int = 1, previous: EncodedSpeech | None = None
    ) -> EncodedSpeech:
        mel = compute_log_mel(samples, self._mel_band_count)
        mel = mel[:, : mel.shape[1] - mel.shape[1] % (2 * stride)]
        frame_count = mel.shape[1] // 2
        reused_frames, reused_cache = self._select_reusable_prefix(samples, stride, previous)
        inputs = {
            "mel": mel,
            "frame_bias": compute_attention_bias(frame_count),
            "pooled_bias": compute_attention_bias(frame_count, stride),
            "pooling_weights": np.full(stride, 1 / stride, np.float32),
        }
        new_frames, *arrays = self._model.run(inputs | reused_cache)
        cache = {name: array[len(KEPT_FRAMES) :] for name, array in zip(reused_cache, arrays)}
        return EncodedSpeech(samples, np.concatenate([reused_frames, new_frames]), stride, cache)

    def _select_reusable_prefix(
        self, samples: np.ndarray, stride: int, previous: EncodedSpeech | None
    ) -> tuple[np.ndarray, EncoderCache]:
        if not previous or previous.stride != stride:
            return self._empty_frames, self._empty_cache
        pooled_count = count_reusable_frames(previous.samples, samples) // stride
        cache = {
            name: array[: pooled_count * len(array) // len(previous.frames)] for name, array in previous.cache.items()
        }
        return previous.frames[:pooled_count], cache
