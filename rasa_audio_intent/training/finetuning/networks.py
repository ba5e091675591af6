"""The multimodal teacher and the audio-only student (Elluru et al., arXiv 2311.02482), with their losses."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

from rasa_audio_intent.encoders.head import NAMED_LAYERS
from rasa_audio_intent.training.finetuning.attention_pooling import AttentionPooling
from rasa_audio_intent.training.finetuning.config import FinetuningConfig
from rasa_audio_intent.training.finetuning.top_layers import TopLayers

EMBEDDING_DIMENSION = 128
_PROJECTION_DROPOUT = 0.2
_HIDDEN_DROPOUT = 0.3
_DISTILLATION_WEIGHT = 10.0
_NEIGHBOR_INVERSE_TEMPERATURE = 10.0


class Student(nn.Module):
    """Receives only audio. Trained without a teacher, it is the `audio-only` variant."""

    def __init__(self, top_layers: TopLayers, audio_dimension: int, intent_count: int) -> None:
        super().__init__()
        self.top = top_layers
        self.attention = AttentionPooling(audio_dimension)
        self.projection = nn.Linear(audio_dimension, EMBEDDING_DIMENSION)
        self.relu = nn.Linear(EMBEDDING_DIMENSION, EMBEDDING_DIMENSION)
        self.output = nn.Sequential(nn.Dropout(_HIDDEN_DROPOUT), nn.Linear(EMBEDDING_DIMENSION, intent_count))
        self.dropout = nn.Dropout(_PROJECTION_DROPOUT)

    def compute_hidden(self, pooled: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        return self.relu(self.dropout(self.projection(pooled))).relu()

    def compute_loss(
        self, pooled: torch.Tensor, labels: torch.Tensor, text: torch.Tensor, teacher_embeddings: torch.Tensor
    ) -> torch.Tensor:
        """`teacher_embeddings` has one row per clip, and zero columns if there is no teacher."""
        hidden = self.compute_hidden(pooled, text)
        loss = cross_entropy(self.output(hidden), labels)
        return (
            loss + _DISTILLATION_WEIGHT * (hidden - teacher_embeddings).square().mean()
            if teacher_embeddings.shape[1]
            else loss
        )

    def compute_layer_embeddings(self, pooled: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the three embeddings that the `layer` option selects from."""
        projected = self.projection(pooled)
        return dict(zip(NAMED_LAYERS, (pooled, projected, self.relu(projected).relu())))

    def export_head_weights(self) -> dict[str, np.ndarray]:
        """Return the weights of the layers above the encoder, for `encoders.head`."""
        weights = {name: tensor.numpy() for name, tensor in self.state_dict().items() if not name.startswith("top.")}
        return weights | {f"attention.{name}": array for name, array in self.attention.export_weights().items()}


class Teacher(Student):
    """The student's network with the transcript as a second input.

    A linear layer on two concatenated vectors equals the sum of one linear layer on each. In this form, the audio
    branch is a valid student head: it equals the joint layer for the mean text, because text embeddings are centered.
    """

    def __init__(
        self,
        top_layers: TopLayers,
        audio_dimension: int,
        intent_count: int,
        text_dimension: int,
        config: FinetuningConfig,
    ) -> None:
        super().__init__(top_layers, audio_dimension, intent_count)
        self.text_projection = nn.Linear(text_dimension, EMBEDDING_DIMENSION, bias=False)
        self.text_relu = nn.Linear(EMBEDDING_DIMENSION, EMBEDDING_DIMENSION, bias=False)
        self.config = config

    def compute_hidden(self, pooled: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        return self._fuse_modalities(*self._project_modalities(pooled, text))

    def compute_loss(
        self, pooled: torch.Tensor, labels: torch.Tensor, text: torch.Tensor, teacher_embeddings: torch.Tensor
    ) -> torch.Tensor:
        projected = self._project_modalities(pooled, text)
        loss = cross_entropy(self.output(self._fuse_modalities(*projected)), labels)
        if not self.config.is_contrastive:
            return loss
        return (loss + compute_contrastive_loss(*projected, (text[:, None] == text).all(2), self.config)) / 2

    def _project_modalities(self, pooled: torch.Tensor, text: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.dropout(self.projection(pooled)), self.dropout(self.text_projection(text))

    def _fuse_modalities(self, audio: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        return (self.relu(audio) + self.text_relu(text)).relu()


def compute_neighbor_loss(pooled: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross-entropy of retrieving the batch's clips of the same intent, by the cosine of `method: nearest`.

    A softmax over the known intents lets the pooled layer keep directions that the classifier ignores, but a cosine is
    sensitive to all of them.
    """
    centered = pooled - pooled.mean(0)
    rows = normalize(centered * (centered.square().mean(0) + 1e-6).rsqrt())
    diagonal_mask = torch.eye(len(rows), dtype=torch.bool, device=rows.device)
    targets = normalize(((labels[:, None] == labels) & ~diagonal_mask).float(), p=1)
    return cross_entropy((_NEIGHBOR_INVERSE_TEMPERATURE * rows @ rows.T).masked_fill(diagonal_mask, -1e4), targets)


def compute_contrastive_loss(
    audio: torch.Tensor, text: torch.Tensor, same_text_mask: torch.Tensor, config: FinetuningConfig
) -> torch.Tensor:
    """Symmetric audio-to-text and text-to-audio cross-entropy. Clips with the same text are not negatives."""
    if config.temperature_as == "multiplier":
        logits = audio @ text.T * config.temperature
    else:
        logits = normalize(audio) @ normalize(text).T / config.temperature
    targets = same_text_mask / same_text_mask.sum(1, keepdim=True)
    return (cross_entropy(logits, targets) + cross_entropy(logits.T, targets)) / 2
