"""Learns a pooling weight per frame: low for noise, pauses and words that are common to all requests."""

import numpy as np
import torch
from torch import nn

_HIDDEN_DIMENSION = 64
_DROPOUT = 0.1


class AttentionPooling(nn.Module):
    """The initial weights are uniform, which equals the frozen encoder's mean pooling."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.standard = nn.BatchNorm1d(dimension, affine=False)
        self.dropout = nn.Dropout(_DROPOUT)
        self.hidden, self.score = nn.Linear(dimension, _HIDDEN_DIMENSION), nn.Linear(_HIDDEN_DIMENSION, 1)
        nn.init.zeros_(self.score.weight)

    def forward(self, frames: torch.Tensor, frame_mask: torch.Tensor) -> torch.Tensor:
        """(batch, time, dimension) -> (batch, dimension), over the frames where `frame_mask` is true."""
        scores = self.score(self.hidden(self.dropout(self.standard(frames[frame_mask]))).relu())
        weights = frames.new_zeros(frame_mask.shape).masked_scatter(frame_mask, scores.sigmoid())
        return (frames * weights[..., None]).sum(1) / weights.sum(1, keepdim=True)

    @torch.no_grad()
    def export_weights(self) -> dict[str, np.ndarray]:
        """Return the weights of both layers, with the standardization folded into the first."""
        weight = self.hidden.weight * (self.standard.running_var + self.standard.eps).rsqrt()
        hidden_layer = {"hidden.weight": weight, "hidden.bias": self.hidden.bias - weight @ self.standard.running_mean}
        return {
            name: tensor.numpy() for name, tensor in (hidden_layer | self.score.state_dict(prefix="score.")).items()
        }
