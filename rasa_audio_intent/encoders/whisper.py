"""Whisper's encoder in int8, without padding the clip to 30 s."""

from collections.abc import Callable
from functools import cached_property

import ctranslate2
import numpy as np

from rasa_audio_intent.audio.features import compute_log_mel
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.runtime.onnx_model import OnnxModel

Engine = Callable[[np.ndarray], np.ndarray]  # log-mel spectrogram -> frames


def load_onnx_engine(model: PretrainedModel, layer_count: int) -> Engine:
    """Load the first `layer_count` layers in ONNX Runtime, which is faster than CTranslate2 on a CPU."""
    network = OnnxModel(model.get_export_directory("cpu encoder", layer_count) / "encoder.onnx")
    return lambda mel: network.run({"mel": mel})[0]


def load_ctranslate2_engine(model: PretrainedModel, layer_count: int) -> Engine:
    """Load the first `layer_count` layers in CTranslate2, which can use a GPU."""
    network = ctranslate2.models.Whisper(str(model.get_export_directory("gpu encoder", layer_count)), "auto")

    def encode_mel(mel: np.ndarray) -> np.ndarray:
        batch = ctranslate2.StorageView.from_array(np.ascontiguousarray(mel[None]))
        return np.array(network.encode(batch, to_cpu=True), np.float32)[0]

    return encode_mel


class WhisperEncoder(AudioEncoder):
    def __init__(self, model: PretrainedModel, layer: int | str | None) -> None:
        config = model.config
        super().__init__(model, layer, config["encoder_layers"], config["encoder_layers"])
        self._mel_band_count = config["num_mel_bins"]

    @cached_property
    def _engine(self) -> Engine:
        load_engine = load_ctranslate2_engine if ctranslate2.get_cuda_device_count() else load_onnx_engine
        return load_engine(self.model, self.layer)

    def encode_frames(self, samples: np.ndarray) -> np.ndarray:
        return self._engine(compute_log_mel(samples, self._mel_band_count))
