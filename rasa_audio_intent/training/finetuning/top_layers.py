"""The top layers of an audio encoder: the part that fine-tuning trains, run on padded batches."""

import torch
from torch import nn


class TopLayers(nn.Module):
    """Maps the output of the frozen layers to the encoder's output."""

    def __init__(self, layers: nn.ModuleList, final_norm: nn.Module) -> None:
        super().__init__()
        self.layers = layers
        self.final_norm = final_norm

    def forward(self, frames: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """(batch, time, dimension) -> the same shape. `lengths` holds each clip's unpadded frame count."""
        return self.final_norm(self.apply_layers(frames.float(), build_length_mask(frames, lengths))).float()

    def apply_layers(self, hidden: torch.Tensor, frame_mask: torch.Tensor) -> torch.Tensor:
        mask = _build_additive_mask(frame_mask)
        for layer in self.layers:
            output = layer(hidden, attention_mask=mask)
            # Releases of transformers differ in whether they wrap the output in a tuple.
            hidden = output[0] if isinstance(output, tuple) else output
        return hidden


class WhisperLayers(TopLayers):
    def apply_layers(self, hidden: torch.Tensor, frame_mask: torch.Tensor) -> torch.Tensor:
        mask = _build_additive_mask(frame_mask)
        # A layer's `forward` signature differs between transformers 4 and 5, but its submodules do not.
        for layer in self.layers:
            hidden = hidden + layer.self_attn(layer.self_attn_layer_norm(hidden), attention_mask=mask)[0]
            hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
        return hidden


class WavLMLayers(TopLayers):
    """WavLM's first layer owns a position bias that all the layers above it use."""

    def __init__(self, layers: nn.ModuleList, final_norm: nn.Module, first_attention: nn.Module) -> None:
        super().__init__(layers, final_norm)
        self.first_attention = first_attention.requires_grad_(False)

    def apply_layers(self, hidden: torch.Tensor, frame_mask: torch.Tensor) -> torch.Tensor:
        batch_size, frame_count = frame_mask.shape
        bias = self.first_attention.compute_bias(frame_count, frame_count).repeat(batch_size, 1, 1)
        for layer in self.layers:
            hidden = layer(hidden, attention_mask=frame_mask, position_bias=bias)[0]
        return hidden


def build_length_mask(frames: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """(batch, time): true for each clip's first `lengths` frames."""
    return torch.arange(frames.shape[1], device=frames.device) < lengths[:, None]


def _build_additive_mask(frame_mask: torch.Tensor) -> torch.Tensor:
    """(batch, time) -> (batch, 1, time, time), minus infinity where a key is padding."""
    return frame_mask.float().log()[:, None, None].expand(-1, 1, frame_mask.shape[1], -1)
