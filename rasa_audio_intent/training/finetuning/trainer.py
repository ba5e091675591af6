"""Trains and evaluates any of the five variants on the cached output of the frozen layers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.training.augmenter import Augmenter
from rasa_audio_intent.training.finetuning.config import FinetuningConfig, Variant
from rasa_audio_intent.training.finetuning.dataset import LabeledClip
from rasa_audio_intent.training.finetuning.frame_cache import FrameCache
from rasa_audio_intent.training.finetuning.networks import Student, Teacher, compute_neighbor_loss
from rasa_audio_intent.training.finetuning.split_encoder import SplitEncoder
from rasa_audio_intent.training.finetuning.text_encoder import compute_text_embeddings, get_default_text_encoder
from rasa_audio_intent.training.finetuning.top_layers import build_length_mask
from rasa_audio_intent.training.loop import (
    Batch,
    Checkpoint,
    TrainingSchedule,
    build_seeded_model,
    fit_model,
    get_training_device,
)

# The layers above the encoder are randomly initialized, so their learning rate is higher by this factor.
_HEAD_LEARNING_RATE_FACTOR = 20


@dataclass(frozen=True)
class DistillationDataset:
    """Each array is aligned with the rows of `frame_cache`. An array that a variant does not use has zero columns."""

    frame_cache: FrameCache
    labels: np.ndarray
    text_embeddings: np.ndarray
    teacher_embeddings: np.ndarray

    def generate_batches(self, index_batches: Iterable[np.ndarray]) -> Iterator[Batch]:
        for row_indices in index_batches:
            yield (
                *self.frame_cache.load_padded_batch(row_indices),
                self.labels[row_indices],
                self.text_embeddings[row_indices],
                self.teacher_embeddings[row_indices],
            )


class Trainer:
    """Trains variants on one corpus with one encoder."""

    def __init__(
        self,
        encoder: SplitEncoder,
        training_clips: list[LabeledClip],
        validation_clips: list[LabeledClip],
        config: FinetuningConfig,
        options: Options,
    ) -> None:
        self.encoder, self.config, self._options = encoder, config, options
        self._augmenter = Augmenter(options)
        self.intents = sorted({clip.intent for clip in training_clips})
        self._text_statistics: tuple[np.ndarray, np.ndarray] | None = None
        self.training_dataset = self.build_dataset(training_clips, config.variations)
        self.validation_dataset = self.build_dataset(validation_clips, config.variations)

    def build_frame_cache(self, clips: list[LabeledClip], augmentation_count: int) -> FrameCache:
        return FrameCache(clips, augmentation_count, self._augmenter, self.encoder)

    def build_dataset(self, clips: list[LabeledClip], augmentation_count: int = 0) -> DistillationDataset:
        empty_columns = np.empty((len(clips), 0), np.float32)
        text = self._compute_standardized_text_embeddings(clips) if self.config.requires_text else empty_columns
        intent_indices = {intent: index for index, intent in enumerate(self.intents)}
        labels = np.array([intent_indices[clip.intent] for clip in clips])
        frame_cache = self.build_frame_cache(clips, augmentation_count)
        return DistillationDataset(
            frame_cache, *(np.repeat(rows, frame_cache.rows_per_clip, axis=0) for rows in (labels, text, empty_columns))
        )

    def train_variant(self, variant: Variant, teacher: Student | None, checkpoint: Checkpoint | None) -> Student:
        """`teacher` is required for a student variant, and None for the others."""
        config = replace(self.config, variant=variant)
        training_dataset, validation_dataset = (
            self._add_teacher_embeddings(dataset, teacher)
            for dataset in (self.training_dataset, self.validation_dataset)
        )
        network = build_seeded_model(lambda: self._build_network(config), config.seed)

        def compute_loss(*batch: torch.Tensor) -> torch.Tensor:
            pooled, (labels, text, teacher_embeddings) = self._pool_frames(network, *batch[:3]), batch[3:]
            network_loss = network.compute_loss(pooled, labels, text, teacher_embeddings)
            return network_loss + compute_neighbor_loss(pooled, labels)

        def build_optimizer(parameters: list[torch.Tensor], learning_rate: float) -> torch.optim.Adam:
            top_parameters = set(network.top.parameters())
            encoder_group = {"params": [parameter for parameter in parameters if parameter in top_parameters]}
            head_group = {
                "params": [parameter for parameter in parameters if parameter not in top_parameters],
                "lr": _HEAD_LEARNING_RATE_FACTOR * learning_rate,
            }
            return torch.optim.Adam([encoder_group, head_group], learning_rate)

        fit_model(
            network,
            compute_loss,
            lambda rng: training_dataset.generate_batches(
                training_dataset.frame_cache.sample_batches(config.batch_size, rng)
            ),
            # A fixed seed makes the validation losses of different epochs comparable.
            lambda: validation_dataset.generate_batches(
                validation_dataset.frame_cache.sample_batches(config.batch_size, np.random.default_rng(0))
            ),
            TrainingSchedule(
                config.epochs, config.learning_rate, config.patience, None, config.seed, optimizer=build_optimizer
            ),
            f"Training {variant}",
            checkpoint,
        )
        return network

    @torch.no_grad()
    def compute_pooled_embeddings(
        self, network: Student, frame_cache: FrameCache, row_indices: np.ndarray
    ) -> torch.Tensor:
        """Return the pooled layer's output for each of `row_indices`, which must be in ascending order."""
        device = get_training_device()
        index_batches = frame_cache.batch_by_length(row_indices, self.config.batch_size)
        network.to(device).eval()
        rows = [
            self._pool_frames(
                network, *(tensor.to(device) for tensor in frame_cache.load_padded_batch(batch_indices))
            ).cpu()
            for batch_indices in index_batches
        ]
        network.cpu()
        return torch.cat(rows)[np.argsort(np.concatenate(index_batches))]

    @torch.no_grad()
    def compute_layer_embeddings(
        self, network: Student, frame_cache: FrameCache, row_indices: np.ndarray
    ) -> dict[str, np.ndarray]:
        pooled = self.compute_pooled_embeddings(network, frame_cache, row_indices)
        return {name: rows.numpy() for name, rows in network.compute_layer_embeddings(pooled).items()}

    @torch.no_grad()
    def compute_supervised_accuracy(self, network: Student, dataset: DistillationDataset) -> float:
        """Return the accuracy of the network's softmax on the original clips. A teacher also receives their texts."""
        row_indices = dataset.frame_cache.original_row_indices
        logits = network.output(self._compute_hidden(network, dataset, row_indices))
        return float(np.mean(logits.argmax(1).numpy() == dataset.labels[row_indices]))

    @torch.no_grad()
    def _compute_hidden(self, network: Student, dataset: DistillationDataset, row_indices: np.ndarray) -> torch.Tensor:
        return network.compute_hidden(
            self.compute_pooled_embeddings(network, dataset.frame_cache, row_indices),
            torch.from_numpy(dataset.text_embeddings[row_indices]),
        )

    def _add_teacher_embeddings(self, dataset: DistillationDataset, teacher: Student | None) -> DistillationDataset:
        if teacher is None:
            return dataset
        teacher_embeddings = self._compute_hidden(teacher, dataset, dataset.frame_cache.row_indices)
        return replace(dataset, teacher_embeddings=teacher_embeddings.numpy())

    def _build_network(self, config: FinetuningConfig) -> Student:
        shared_arguments = self.encoder.copy_top_layers(), self.encoder.dimension, len(self.intents)
        if config.variant.startswith("teacher"):
            return Teacher(*shared_arguments, self.training_dataset.text_embeddings.shape[1], config)
        return Student(*shared_arguments)

    def _pool_frames(
        self, network: Student, frames: torch.Tensor, lengths: torch.Tensor, pooled_lengths: torch.Tensor
    ) -> torch.Tensor:
        with self.encoder.create_autocast():
            frames = network.top(frames, lengths)
        return network.attention(frames, build_length_mask(frames, pooled_lengths))

    def _compute_standardized_text_embeddings(self, clips: list[LabeledClip]) -> np.ndarray:
        """Standardize with the mean and standard deviation of the first call, which passes the training clips."""
        name = self.config.text_encoder or get_default_text_encoder(self._options.language_code)
        source = PretrainedModel.from_name(name, self._options.cache_dir)
        embeddings = compute_text_embeddings([clip.text for clip in clips], source)
        if self._text_statistics is None:
            self._text_statistics = embeddings.mean(0), embeddings.std(0) + 1e-6
        return (embeddings - self._text_statistics[0]) / self._text_statistics[1]
