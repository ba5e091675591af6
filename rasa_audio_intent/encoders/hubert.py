"""HuBERT, wav2vec2 and WavLM, on transformers and torch."""

from functools import cached_property
from typing import Any

import numpy as np

from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.model_store import PretrainedModel

HUBERT_MODEL_TYPES = ("hubert", "wav2vec2", "wavlm")
# The convolutional feature extractor outputs no frame for a shorter input.
_MIN_SAMPLES = 400


def normalize_waveform(samples: np.ndarray) -> np.ndarray:
    """Scale `samples` to zero mean and unit variance, as all `HUBERT_MODEL_TYPES` expect."""
    padded = np.pad(samples, (0, max(0, _MIN_SAMPLES - len(samples))))
    return ((padded - padded.mean()) / np.sqrt(padded.var() + 1e-7)).astype(np.float32)


class HubertEncoder(AudioEncoder):
    def __init__(self, model: PretrainedModel, layer: int | str | None) -> None:
        layer_count = model.config["num_hidden_layers"]
        # Word identity peaks slightly above the middle layer; the last layers specialize in the pretraining task.
        super().__init__(model, layer, layer_count, max(1, layer_count * 2 // 3))

    @cached_property
    def _network(self) -> Any:
        import torch
        from transformers import AutoModel

        try:
            network = AutoModel.from_pretrained(self.model.directory)
        except Exception as error:  # transformers propagates the exceptions of each weight format's reader.
            raise ModelError(f"Can't load {self.model.name} ({error}). Fetch or save the model again.") from error
        # Keep one layer above `self.layer`, because the last layer's output may be normalized.
        del network.encoder.layers[self.layer + 1 :]
        return network.float().eval().to("cuda" if torch.cuda.is_available() else "cpu")

    def encode_frames(self, samples: np.ndarray) -> np.ndarray:
        import torch

        waveform = torch.from_numpy(normalize_waveform(samples))
        with torch.inference_mode():
            output = self._network(waveform[None].to(self._network.device), output_hidden_states=True)
        is_last_layer = self.layer == self._network.config.num_hidden_layers
        return (output.last_hidden_state if is_last_layer else output.hidden_states[self.layer])[0].cpu().numpy()
