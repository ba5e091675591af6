"""Whisper's forward passes for short clips and token trees. Used only during export.

The attribute names of submodules become tensor names in the ONNX files.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.functional import gelu

from rasa_audio_intent.asr.frame_pooling import count_unpooled_layers
from rasa_audio_intent.asr.silence_padding import KEPT_FRAMES, compute_attention_bias
from rasa_audio_intent.training.export.flash_attention import compute_flash_attention
from rasa_audio_intent.training.export.quantization import NormalizedInputLinear

ExampleInputs = dict[str, tuple[torch.Tensor, list[int]]]  # input name -> (tensor, dynamic axes)
KeyValueCache = list[torch.Tensor]  # one layer's keys and values


def _fuse_linears(*linears: nn.Linear) -> nn.Linear:
    """Return one layer that computes the concatenated outputs of `linears`, whose input is a layer norm's output."""
    fused = NormalizedInputLinear(linears[0].in_features, sum(linear.out_features for linear in linears))
    fused.weight.data = torch.cat([linear.weight for linear in linears])
    biases = [torch.zeros(linear.out_features) if linear.bias is None else linear.bias for linear in linears]
    fused.bias.data = torch.cat(biases)
    return fused


class _TransformerStack(nn.Module):
    def __init__(self, original: nn.Module) -> None:
        super().__init__()
        self.original = original
        self.dimension = original.config.d_model
        self.layer_count = len(original.layers)
        self.head_dimension = original.layers[0].self_attn.head_dim
        attentions = [layer.self_attn for layer in original.layers]
        self.projections = nn.ModuleList(
            _fuse_linears(attention.q_proj, attention.k_proj, attention.v_proj) for attention in attentions
        )
        for layer in original.layers:
            layer.fc1 = _fuse_linears(layer.fc1)

    def project_states(self, index: int, states: torch.Tensor) -> Sequence[torch.Tensor]:
        """Return the queries, keys and values of a layer's self-attention."""
        normalized_states = self.original.layers[index].self_attn_layer_norm(states)
        return self.projections[index](normalized_states).split(self.dimension, 1)

    def apply_feed_forward(self, index: int, states: torch.Tensor) -> torch.Tensor:
        layer = self.original.layers[index]
        return states + layer.fc2(gelu(layer.fc1(layer.final_layer_norm(states))))

    def list_cache_names(self, prefix: str) -> list[str]:
        return [f"{prefix}_{name}_{layer}" for layer in range(self.layer_count) for name in ("keys", "values")]


class _Encoder(_TransformerStack):
    """Maps a log-mel spectrogram of any length to frames. Its keys and values have shape (length, dimension)."""

    output_names: Sequence[str] = ("frames",)

    def create_example_inputs(self) -> ExampleInputs:
        return {"mel": (torch.randn(self.original.config.num_mel_bins, 14), [1])}

    def _embed_mel(self, mel: torch.Tensor) -> torch.Tensor:
        states = gelu(self.original.conv2(gelu(self.original.conv1(mel[None]))))[0].T
        return states + self.original.embed_positions.weight[: states.shape[0]]

    def _apply_layer(
        self,
        index: int,
        states: torch.Tensor,
        past_caches: Sequence[KeyValueCache] = (),
        bias: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, KeyValueCache]:
        """Return the output states, and the keys and values of `past_caches` and `states`."""
        queries, *cache = self.project_states(index, states)
        keys, values = (torch.cat(tensors) for tensors in zip(*past_caches, cache))
        attention = compute_flash_attention(queries, keys, values, self.dimension // self.head_dimension, bias)
        states = states + self.original.layers[index].self_attn.out_proj(attention)
        return self.apply_feed_forward(index, states), [keys, values]

    def _encode_mel(self, mel: torch.Tensor) -> tuple[torch.Tensor, list[KeyValueCache]]:
        states, caches = self._embed_mel(mel), []
        for index in range(self.layer_count):
            states, cache = self._apply_layer(index, states)
            caches.append(cache)
        return self.original.layer_norm(states), caches


class UnpaddedEncoder(_Encoder):
    def forward(self, mel: torch.Tensor) -> torch.Tensor:
        return self._encode_mel(mel)[0]


class SilencePaddedEncoder(_Encoder):
    """Approximates the frames that the encoder outputs when `mel` is padded with silence to 30 s.

    After the first layers, each group of frames is replaced by its sum under `pooling_weights`.
    It outputs only the frames after those of the input cache, and each layer's cache: silence, input and new frames.
    """

    def __init__(self, encoder: nn.Module, padded_mel: torch.Tensor) -> None:
        super().__init__(encoder)
        frames, caches = self._encode_mel(padded_mel)
        self.silent_frames = frames[KEPT_FRAMES]
        self.silence_caches = [[keys[KEPT_FRAMES], values[KEPT_FRAMES]] for keys, values in caches]
        self.output_names = ["frames", *self.list_cache_names("grown")]

    def create_example_inputs(self) -> ExampleInputs:
        bias = torch.from_numpy(compute_attention_bias(7))
        inputs = {
            "frame_bias": (bias, [0]),
            "pooled_bias": (bias.clone(), [0]),
            "pooling_weights": (torch.ones(1), [0]),
        }
        cache = {name: (torch.randn(3, self.dimension), [0]) for name in self.list_cache_names("past")}
        return super().create_example_inputs() | inputs | cache

    def forward(
        self,
        mel: torch.Tensor,
        bias: torch.Tensor,
        pooled_bias: torch.Tensor,
        pooling_weights: torch.Tensor,
        *cache_tensors: torch.Tensor,
    ) -> list[torch.Tensor]:
        states, updated_cache = self._embed_mel(mel)[cache_tensors[0].shape[0] :], []
        for index, silence_cache in enumerate(self.silence_caches):
            if index == count_unpooled_layers(self.layer_count):
                groups = states.reshape(-1, pooling_weights.shape[0], self.dimension)
                states, bias = (groups * pooling_weights[:, None]).sum(1), pooled_bias
            past_caches = silence_cache, list(cache_tensors[2 * index : 2 * index + 2])
            states, cache = self._apply_layer(index, states, past_caches, bias)
            updated_cache += cache
        return [self.original.layer_norm(states), *updated_cache]


class _Decoder(_TransformerStack):
    """Keys are (heads, head dimension, length) and values (heads, length, head dimension), so none is transposed."""

    def split_heads(self, states: torch.Tensor) -> torch.Tensor:
        return states.reshape(-1, self.dimension // self.head_dimension, self.head_dimension).permute(1, 0, 2)

    def split_heads_transposed(self, states: torch.Tensor) -> torch.Tensor:
        return states.reshape(-1, self.dimension // self.head_dimension, self.head_dimension).permute(1, 2, 0)


class FrameProjection(_Decoder):
    """Maps `silent_frames` and the encoder's frames to the cross-attention keys and values of each decoder layer."""

    def __init__(self, decoder: nn.Module, silent_frames: torch.Tensor) -> None:
        super().__init__(decoder)
        attentions = [layer.encoder_attn for layer in decoder.layers]
        self.project = _fuse_linears(
            *(linear for attention in attentions for linear in (attention.k_proj, attention.v_proj))
        )
        self.silence_cache = self._project_frames(silent_frames)
        self.output_names = self.list_cache_names("audio")

    def create_example_inputs(self) -> ExampleInputs:
        return {"frames": (torch.randn(7, self.dimension), [0])}

    def forward(self, frames: torch.Tensor) -> list[torch.Tensor]:
        caches = zip(self.silence_cache, self._project_frames(frames))
        return [torch.cat(cache, 1 if index % 2 else 2) for index, cache in enumerate(caches)]

    def _project_frames(self, frames: torch.Tensor) -> list[torch.Tensor]:
        projections = self.project(frames).split(self.dimension, 1)
        return [
            self.split_heads(projection) if index % 2 else self.split_heads_transposed(projection)
            for index, projection in enumerate(projections)
        ]


class DecoderStep(_Decoder):
    """Maps each of `tokens` to the next token's log-probabilities. `mask` selects the tokens that each attends to."""

    def __init__(self, decoder: nn.Module) -> None:
        super().__init__(decoder)
        for layer in decoder.layers:
            layer.encoder_attn.q_proj = _fuse_linears(layer.encoder_attn.q_proj)
        self.vocabulary = nn.Linear(self.dimension, decoder.embed_tokens.num_embeddings, bias=False)
        self.vocabulary.weight.data = decoder.embed_tokens.weight.data
        self.output_names = ["log_probabilities", *self.list_cache_names("grown")]

    def create_example_inputs(self) -> ExampleInputs:
        token_inputs = {"tokens": (torch.arange(3), [0]), "positions": (torch.arange(3), [0])}
        biases = {"mask": (torch.zeros(3, 8), [0, 1]), "frame_bias": (torch.zeros(7), [0])}
        return token_inputs | biases | self._create_example_cache("audio", 7) | self._create_example_cache("text", 5)

    def forward(
        self,
        tokens: torch.Tensor,
        positions: torch.Tensor,
        mask: torch.Tensor,
        frame_bias: torch.Tensor,
        *cache_tensors: torch.Tensor,
    ) -> list[torch.Tensor]:
        layer_caches = [list(cache_tensors[offset : offset + 2]) for offset in range(0, len(cache_tensors), 2)]
        states = self.original.embed_tokens(tokens) + self.original.embed_positions.weight[positions]
        updated_cache = []
        for index, layer in enumerate(self.original.layers):
            states, text_cache = self._apply_self_attention(index, states, layer_caches[self.layer_count + index], mask)
            queries = layer.encoder_attn.q_proj(layer.encoder_attn_layer_norm(states))
            states = states + layer.encoder_attn.out_proj(
                self._compute_attention(queries, layer_caches[index], frame_bias)
            )
            states = self.apply_feed_forward(index, states)
            updated_cache += text_cache
        return [self.vocabulary(self.original.layer_norm(states)).log_softmax(-1), *updated_cache]

    def _create_example_cache(self, prefix: str, length: int) -> ExampleInputs:
        states = torch.randn(length, self.dimension)
        layer_inputs = [(self.split_heads_transposed(states), [2]), (self.split_heads(states), [1])]
        return dict(zip(self.list_cache_names(prefix), layer_inputs * self.layer_count))

    def _compute_attention(self, queries: torch.Tensor, cache: KeyValueCache, bias: torch.Tensor) -> torch.Tensor:
        weights = (self.split_heads(queries) @ cache[0] * self.head_dimension**-0.5 + bias).softmax(-1)
        return (weights @ cache[1]).permute(1, 0, 2).reshape(-1, self.dimension)

    def _apply_self_attention(
        self, index: int, states: torch.Tensor, past_cache: KeyValueCache, mask: torch.Tensor
    ) -> tuple[torch.Tensor, KeyValueCache]:
        """Return the output states, and `past_cache` with the keys and values of `states` appended."""
        queries, keys, values = self.project_states(index, states)
        cache = [
            torch.cat([past_cache[0], self.split_heads_transposed(keys)], 2),
            torch.cat([past_cache[1], self.split_heads(values)], 1),
        ]
        attention = self._compute_attention(queries, cache, mask)
        return states + self.original.layers[index].self_attn.out_proj(attention), cache
