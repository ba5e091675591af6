"""The network behind `method: tcn`, and its training."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn

from rasa_audio_intent.training.export.torch_onnx import export_to_onnx
from rasa_audio_intent.training.loop import Batch, TrainingSchedule, build_seeded_model, fit_model

_BOTTLENECK_CHANNELS, _HIDDEN_CHANNELS = 64, 128
_DILATIONS = (1, 2, 4, 8, 16) * 2
_BATCH_SIZE = 32
_SCHEDULE = TrainingSchedule(epochs=100, early_stopping_patience=10, learning_rate_decay=0.97)
# An epoch samples a subset of a large bank, which bounds the training time.
_MAX_BATCHES_PER_EPOCH = 60
_MIN_BATCHES_PER_EPOCH = 10
_VALIDATION_FRACTION, _MAX_VALIDATION_CLIPS = 0.1, 300


class TCN(nn.Module):
    """(batch, bands, frames) -> (batch, intents) logits."""

    def __init__(self, band_count: int, intent_has_audio: np.ndarray) -> None:
        super().__init__()
        # The stride halves the computation in every block.
        self.bottleneck = nn.Sequential(
            nn.GroupNorm(1, band_count), nn.Conv1d(band_count, _BOTTLENECK_CHANNELS, 4, stride=2, padding=1)
        )
        self.blocks = nn.ModuleList(map(_build_block, _DILATIONS))
        self.last = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * _BOTTLENECK_CHANNELS, len(intent_has_audio)))
        # A logit mask: an intent without audio has a probability of zero. The buffer's name is stored in the model.
        self.register_buffer("unheard", torch.from_numpy(np.where(intent_has_audio, 0, -1e4)).float())

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        signal = self.bottleneck(features)
        skips = torch.zeros_like(signal)
        for block in self.blocks:
            residual, skip = block(signal).split(_BOTTLENECK_CHANNELS, dim=1)
            signal, skips = signal + residual, skips + skip
        skips = skips.relu()
        return (
            self.last(torch.cat([skips.mean(dim=2), skips.amax(dim=2)], dim=1) / len(self.blocks) ** 0.5) + self.unheard
        )


def train_network(features: Sequence[np.ndarray], labels: np.ndarray, intent_count: int) -> bytes:
    """Train on one (bands, frames) array per label, and return the serialized ONNX model."""
    training_rows, validation_rows = _split_rows(labels)
    lengths = np.array([mel.shape[1] for mel in features])

    def build_batch(rows: np.ndarray, frame_count: int) -> Batch:
        return np.stack([_stretch_frames(features[row], frame_count) for row in rows]), labels[rows].astype(np.int64)

    def generate_epoch_batches(rng: np.random.Generator) -> Iterator[Batch]:
        row_count = np.clip(
            len(training_rows), _MIN_BATCHES_PER_EPOCH * _BATCH_SIZE, _MAX_BATCHES_PER_EPOCH * _BATCH_SIZE
        )
        sampled_rows = np.resize(rng.permutation(training_rows), row_count)
        row_batches = _batch_by_length(sampled_rows, lengths[sampled_rows] * rng.uniform(0.8, 1.25, row_count))
        for index in rng.permutation(len(row_batches)):
            mels, targets = build_batch(row_batches[index], int(np.median(lengths[row_batches[index]])))
            yield _augment_mels(mels, rng), targets

    validation_batches = [
        build_batch(rows, int(np.median(lengths[rows])))
        for rows in _batch_by_length(validation_rows, lengths[validation_rows])
    ]
    network = build_seeded_model(
        lambda: TCN(len(features[0]), np.bincount(labels, minlength=intent_count) > 0), _SCHEDULE.seed
    )

    def compute_loss(mels: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(network(mels), targets)

    fit_model(network, compute_loss, generate_epoch_batches, lambda: validation_batches, _SCHEDULE, "Training the TCN")
    return export_to_onnx(network, torch.from_numpy(features[0])[None], {})


def _build_block(dilation: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(_BOTTLENECK_CHANNELS, _HIDDEN_CHANNELS, 1),
        nn.ReLU(),
        nn.GroupNorm(1, _HIDDEN_CHANNELS),
        nn.Conv1d(_HIDDEN_CHANNELS, _HIDDEN_CHANNELS, 3, padding=dilation, dilation=dilation, groups=_HIDDEN_CHANNELS),
        nn.ReLU(),
        nn.GroupNorm(1, _HIDDEN_CHANNELS),
        nn.Conv1d(_HIDDEN_CHANNELS, 2 * _BOTTLENECK_CHANNELS, 1),
    )


def _split_rows(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the training rows, which include every label, and the validation rows.

    If there are too few rows for a validation set, all rows are used for both.
    """
    order = np.random.default_rng(_SCHEDULE.seed).permutation(len(labels))
    candidate_rows = np.delete(order, np.unique(labels[order], return_index=True)[1])
    validation_rows = candidate_rows[: min(int(_VALIDATION_FRACTION * len(labels)), _MAX_VALIDATION_CLIPS)]
    return np.setdiff1d(order, validation_rows), validation_rows if len(validation_rows) else order


def _batch_by_length(rows: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows[np.argsort(lengths)], -(-len(rows) // _BATCH_SIZE))


def _stretch_frames(mel: np.ndarray, frame_count: int) -> np.ndarray:
    """Resample `mel` to `frame_count` frames. Padding is avoided because no clip has it at inference time."""
    return mel[:, np.arange(frame_count) * mel.shape[1] // frame_count]


def _augment_mels(mels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Simulate another voice and microphone per clip: shift the bands by up to 1, and add a random smooth gain."""
    row_count, band_count, _ = mels.shape
    shifted_bands = np.clip(np.arange(band_count) + rng.integers(-1, 2, (row_count, 1)), 0, band_count - 1)
    gains = rng.normal(0, 0.06, (row_count, 4)) @ np.cos(np.outer(np.arange(4), np.linspace(0, np.pi, band_count)))
    return np.maximum(np.take_along_axis(mels, shifted_bands[..., None], axis=1) + gains[..., None], -1).astype(
        np.float32
    )
