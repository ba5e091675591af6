"""Batched, differentiable Whisper. As in serving, a short clip attends to precomputed silence instead of padding."""

import torch
from torch import nn
from torch.nn import functional
from transformers import AutoConfig, WhisperModel

from rasa_audio_intent.asr.silence_padding import KEPT_FRAMES, SILENCE_PREFIX_PATH, compute_attention_bias
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.features import get_mel_filters
from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.hub import get_model_directory
from rasa_audio_intent.training.denoiser.losses import HOP_SAMPLES, compute_spectrogram

FRAME_SAMPLES = 2 * HOP_SAMPLES
_TRAILING_FRAMES = 10

KeysAndValues = list[torch.Tensor]  # each (batch, heads, positions, head dimension)


class FrozenWhisper:
    def __init__(self, model_name: str, device: torch.device, precision: torch.dtype) -> None:
        directory = get_model_directory(model_name)
        self.config = AutoConfig.from_pretrained(directory)
        if self.config.model_type != "whisper":
            raise ModelError(f"This loss needs a Whisper model, but {model_name} is a {self.config.model_type} model.")
        model = WhisperModel.from_pretrained(directory).requires_grad_(False).to(device, precision)
        self._encoder, self._decoder = model.encoder, model.decoder
        self._mel_filters = torch.from_numpy(get_mel_filters(self.config.num_mel_bins).toarray()).to(device)
        self._biases: dict[int, torch.Tensor] = {}
        self._encoder_silence: list[KeysAndValues] = []
        prefix_samples = torch.from_numpy(AudioClip.from_file(SILENCE_PREFIX_PATH).samples).to(device)[None]
        window_samples = (self.config.max_source_positions - _TRAILING_FRAMES) * FRAME_SAMPLES
        *inputs, frames = self._compute_layer_inputs(
            functional.pad(prefix_samples, (0, window_samples - prefix_samples.shape[1]))
        )
        self._encoder_silence = [
            _project_keys_and_values(layer.self_attn, states[:, KEPT_FRAMES])
            for layer, states in zip(self._encoder.layers, inputs)
        ]
        self._decoder_silence = [
            _project_keys_and_values(layer.encoder_attn, frames[:, KEPT_FRAMES]) for layer in self._decoder.layers
        ]

    def encode_audio(self, samples: torch.Tensor) -> torch.Tensor:
        """(batch, samples) -> (batch, frames, dimension)."""
        return self._compute_layer_inputs(samples)[-1]

    def compute_cross_attention_memory(self, frames: torch.Tensor) -> list[KeysAndValues]:
        """Return the cross-attention keys and values of each decoder layer."""
        layers = zip(self._decoder.layers, self._decoder_silence)
        return [_project_keys_and_values(layer.encoder_attn, frames, silence) for layer, silence in layers]

    def decode_states(self, tokens: torch.Tensor, audio_memory: list[KeysAndValues]) -> torch.Tensor:
        """Return the decoder's state after each token: (batch, tokens, dimension)."""
        states = self._decoder.embed_tokens(tokens) + self._decoder.embed_positions.weight[: tokens.shape[1]]
        bias = self._get_attention_bias(audio_memory[0][0].shape[2] - len(KEPT_FRAMES))
        causal_mask = states.new_full((tokens.shape[1],) * 2, -torch.inf).triu(1)
        for layer, memory in zip(self._decoder.layers, audio_memory):
            normalized = layer.self_attn_layer_norm(states)
            states = states + _apply_attention(
                layer.self_attn, normalized, _project_keys_and_values(layer.self_attn, normalized), causal_mask
            )
            states = states + _apply_attention(layer.encoder_attn, layer.encoder_attn_layer_norm(states), memory, bias)
            states = _apply_feed_forward(layer, states)
        return self._decoder.layer_norm(states)

    def compute_logits(self, states: torch.Tensor) -> torch.Tensor:
        return functional.linear(states, self._decoder.embed_tokens.weight)

    def _compute_layer_inputs(self, samples: torch.Tensor) -> list[torch.Tensor]:
        """Return the attention input of each encoder layer, followed by the encoder's output."""
        power = compute_spectrogram(functional.pad(samples, (0, _TRAILING_FRAMES * FRAME_SAMPLES)))
        frame_count, positions = power.shape[2] // 2, self._encoder.embed_positions.weight
        log_mel = torch.log10((self._mel_filters @ power[..., : 2 * frame_count]).clamp(min=1e-10))
        log_mel = ((torch.maximum(log_mel, log_mel.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4).to(positions)
        states = functional.gelu(self._encoder.conv2(functional.gelu(self._encoder.conv1(log_mel))))
        states, inputs = states.transpose(1, 2).contiguous() + positions[:frame_count], []
        for index, layer in enumerate(self._encoder.layers):
            inputs.append(normalized := layer.self_attn_layer_norm(states))
            silence, bias = (
                (self._encoder_silence[index], self._get_attention_bias(frame_count))
                if self._encoder_silence
                else (None, 0.0)
            )
            attended = _apply_attention(
                layer.self_attn, normalized, _project_keys_and_values(layer.self_attn, normalized, silence), bias
            )
            states = _apply_feed_forward(layer, states + attended)
        return [*inputs, self._encoder.layer_norm(states)]

    def _get_attention_bias(self, frame_count: int) -> torch.Tensor:
        # Cached, because a copy to the GPU blocks until all queued kernels have finished.
        if frame_count not in self._biases:
            self._biases[frame_count] = torch.from_numpy(compute_attention_bias(frame_count)).to(
                self._encoder_silence[0][0]
            )
        return self._biases[frame_count]


def _split_heads(attention: nn.Module, states: torch.Tensor) -> torch.Tensor:
    return states.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)


def _project_keys_and_values(
    attention: nn.Module, states: torch.Tensor, silence: KeysAndValues | None = None
) -> KeysAndValues:
    projected = [_split_heads(attention, project(states)) for project in (attention.k_proj, attention.v_proj)]
    if silence is None:
        return projected
    return [torch.cat([stored.expand(len(states), -1, -1, -1), new], dim=2) for stored, new in zip(silence, projected)]


def _apply_attention(
    attention: nn.Module, states: torch.Tensor, memory: KeysAndValues, bias: torch.Tensor | float
) -> torch.Tensor:
    # On clips this short, explicit matrix products take a third of the time of torch's fused attention.
    keys, values = memory
    queries = _split_heads(attention, attention.q_proj(states) * attention.scaling)
    attended = (queries @ keys.mT + bias).softmax(dim=3) @ values
    return attention.out_proj(attended.transpose(1, 2).flatten(2))


def _apply_feed_forward(layer: nn.Module, states: torch.Tensor) -> torch.Tensor:
    return states + layer.fc2(functional.gelu(layer.fc1(layer.final_layer_norm(states))))
