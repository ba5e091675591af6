"""An audio encoder split in two: frozen layers that run once per clip, and trainable top layers."""

import copy
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import nn
from transformers import AutoModel, WhisperForConditionalGeneration

from rasa_audio_intent.audio.features import compute_log_mel, count_speech_frames
from rasa_audio_intent.encoders.factory import load_encoder_from_model
from rasa_audio_intent.encoders.head import write_head
from rasa_audio_intent.encoders.hubert import normalize_waveform
from rasa_audio_intent.errors import ModelError, OptionError
from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.runtime.hub import list_weight_files
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.training.finetuning.top_layers import TopLayers, WavLMLayers, WhisperLayers
from rasa_audio_intent.training.loop import get_training_device


class SplitEncoder:
    def __init__(self, source: PretrainedModel, top_layer_count: int = 0, precision: str = "float32") -> None:
        """With `top_layer_count=0`, half of the layers are trained, as in the paper, or a third of Whisper's."""
        self.source, self._precision = source, precision
        self.pretrained_encoder = load_encoder_from_model(source)  # as served without fine-tuning
        self._is_whisper = source.config["model_type"] == "whisper"
        self._model = self._load_model()
        self.config = self._model.config
        layer_count = self.config.num_hidden_layers
        self.top_layer_count = top_layer_count or max(1, layer_count // (3 if self._is_whisper else 2))
        if not 0 < self.top_layer_count < layer_count:
            raise OptionError(
                f"{source.name} has {layer_count} layers, so from 1 to {layer_count - 1} of them can be trained."
            )
        self.identity = compute_digest(source.identity, self.top_layer_count, precision)
        self.dimension: int = self.config.hidden_size
        self._pretrained_top_layers = self._extract_top_layers(self._model)
        # The remainder of the model is the frozen part.
        encoder = self._model.base_model.encoder
        encoder.layers = encoder.layers[: -self.top_layer_count]
        if self._pretrained_top_layers.final_norm is encoder.layer_norm:
            encoder.layer_norm = nn.Identity()

    def create_autocast(self) -> torch.autocast:
        """Return the autocast context in which all layers must run."""
        return torch.autocast(get_training_device().type, torch.bfloat16, self._precision == "bfloat16")

    def copy_top_layers(self) -> TopLayers:
        """Return a copy of the top layers with their pretrained weights."""
        return copy.deepcopy(self._pretrained_top_layers)

    @torch.no_grad()
    def encode_frozen_frames(self, speech_samples: np.ndarray) -> tuple[torch.Tensor, int]:
        """Return the input of the top layers, (time, dimension), and the number of leading frames to pool."""
        device = get_training_device()
        if not self._is_whisper:
            samples = torch.from_numpy(normalize_waveform(speech_samples))[None].to(device)
            frames = self._model.to(device)(samples).last_hidden_state[0]
            return frames.cpu(), len(frames)
        # Whisper's `forward` requires 30 s of input, whereas serving encodes only the clip.
        encoder = self._model.base_model.encoder.to(device)
        mel = torch.from_numpy(compute_log_mel(speech_samples, self.config.num_mel_bins))[None].to(device)
        hidden = nn.functional.gelu(encoder.conv2(nn.functional.gelu(encoder.conv1(mel)))).transpose(1, 2)
        hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
        frame_mask = torch.ones(hidden.shape[:2], dtype=torch.bool, device=device)
        frames = WhisperLayers(encoder.layers, nn.Identity()).apply_layers(hidden, frame_mask)[0]
        return frames.cpu(), min(len(frames), count_speech_frames(len(speech_samples)))

    def save_finetuned_model(
        self, directory: Path, top_layers: TopLayers, head_weights: Mapping[str, np.ndarray]
    ) -> None:
        """Write the pretrained model with `top_layers` substituted, its tokenizer and config, and the head."""
        model = self._load_model()
        self._extract_top_layers(model).load_state_dict(top_layers.state_dict())
        model.save_pretrained(directory)
        weight_file_names = {file.name for file in list_weight_files(self.source.directory)}
        for file in self.source.directory.iterdir():
            if file.suffix in (".json", ".txt") and file.name not in weight_file_names:
                shutil.copyfile(file, directory / file.name)
        write_head(directory, head_weights)

    def _load_model(self) -> nn.Module:
        model_class = WhisperForConditionalGeneration if self._is_whisper else AutoModel
        try:
            return model_class.from_pretrained(self.source.directory).float().eval()
        except Exception as error:  # transformers propagates the errors of each weight format's reader.
            raise ModelError(f"Can't load {self.source.name} ({error}). Fetch or save the model again.") from error

    def _extract_top_layers(self, model: nn.Module) -> TopLayers:
        encoder = model.base_model.encoder
        layers = encoder.layers[-self.top_layer_count :]
        if self._is_whisper:
            return WhisperLayers(layers, encoder.layer_norm)
        # The base models normalize before their layers, and the large models after.
        final_norm = encoder.layer_norm if self.config.do_stable_layer_norm else nn.Identity()
        if self.config.model_type == "wavlm":
            return WavLMLayers(layers, final_norm, encoder.layers[0].attention)
        return TopLayers(layers, final_norm)
