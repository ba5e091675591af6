"""Trains a denoiser on directories of speech and noise."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from rasa_audio_intent.audio.denoiser import MODEL_FILE, MODEL_FORMAT, STRIDE_SAMPLES
from rasa_audio_intent.audio.noise import compute_power, list_audio_files, read_audio_directory
from rasa_audio_intent.errors import AudioError, ModelError
from rasa_audio_intent.runtime.cache import compute_file_digest, write_atomically
from rasa_audio_intent.runtime.concurrency import get_cpu_count
from rasa_audio_intent.training.denoiser.config import DenoiserTrainingConfig
from rasa_audio_intent.training.denoiser.dataset import MixtureDataset
from rasa_audio_intent.training.denoiser.losses import (
    compute_envelope_loss,
    compute_error_db,
    compute_log_mel_loss,
    compute_spectrogram,
)
from rasa_audio_intent.training.denoiser.muon import Muon
from rasa_audio_intent.training.denoiser.network import NETWORKS
from rasa_audio_intent.training.denoiser.noise_generator import NoiseGenerator
from rasa_audio_intent.training.denoiser.recognition_loss import RecognitionLoss
from rasa_audio_intent.training.denoiser.segmentation import sample_segments
from rasa_audio_intent.training.export.torch_onnx import export_to_onnx
from rasa_audio_intent.training.loop import (
    Batch,
    Checkpoint,
    EpochLosses,
    TrainingSchedule,
    build_seeded_model,
    fit_model,
    get_training_device,
)

CHECKPOINT_FILE = "checkpoint.safetensors"

_MIN_CLIP_SAMPLES = 1600
_VALIDATION_FRACTION = 0.04
_STEPS_PER_VALIDATION_STEP = 25
_CALIBRATION_BATCH_COUNT = 12
# Limits the segment count. Otherwise, transcribing the segments would take as long as training on them.
_EXAMPLES_PER_TRANSCRIPT = 8
_ERROR_WEIGHT, _ENVELOPE_WEIGHT, _LOG_MEL_WEIGHT, _FEATURE_WEIGHT, _RECOGNITION_WEIGHT = 0.1, 16.0, 2.0, 15.0, 4.0


def train_denoiser(
    speech_directories: Sequence[Path],
    noise_directories: Sequence[Path],
    output_directory: Path,
    config: DenoiserTrainingConfig,
) -> list[EpochLosses]:
    """Write the model and its checkpoint to `output_directory`, and resume any unfinished training in it."""
    audio_digests = {
        "speech": _compute_audio_digest(speech_directories),
        "noise": _compute_audio_digest(noise_directories),
    }
    checkpoint = Checkpoint(output_directory / CHECKPOINT_FILE, {**asdict(config), **audio_digests})
    checkpoint.validate_header()
    network = build_seeded_model(NETWORKS[config.network], config.seed)
    if config.start_from:
        Checkpoint(Path(config.start_from, CHECKPOINT_FILE), {}).load_best_weights(network)
    rng = np.random.default_rng(config.seed)
    splits = zip(_read_and_split_clips(speech_directories, rng), _read_and_split_clips(noise_directories, rng))
    precision = getattr(torch, config.precision)
    recognition_loss = (
        RecognitionLoss(config.encoder, get_training_device(), precision)
        if config.loss in ("features", "recognition")
        else None
    )
    try:
        write_atomically(output_directory / "recipe.json", json.dumps(asdict(config), indent=2).encode())
    except OSError as error:
        raise ModelError(
            f"Can't write to {output_directory}: {error.strerror}. Choose another output directory."
        ) from error

    def build_dataset(speech_clips: list[np.ndarray], noise_clips: list[np.ndarray]) -> MixtureDataset:
        example_count = config.epochs * config.steps * config.batch_size
        if recognition_loss and config.loss == "recognition":
            segments = sample_segments(speech_clips, -(-example_count // _EXAMPLES_PER_TRANSCRIPT), rng)
            tokens = recognition_loss.transcribe_clips(segments)
        else:
            segments = sample_segments(speech_clips, example_count, rng)
            tokens = np.zeros((len(segments), 0))
        return MixtureDataset(segments, tokens, NoiseGenerator(speech_clips, noise_clips), config.batch_size)

    def compute_loss(noisy: torch.Tensor, target: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        with torch.autocast(noisy.device.type, torch.bfloat16, precision == torch.bfloat16):
            enhanced = network(noisy).float()
        if config.loss == "mse":
            return torch.nn.functional.mse_loss(enhanced, target)
        spectra = compute_spectrogram(enhanced), compute_spectrogram(target)
        loss = _ERROR_WEIGHT * compute_error_db(enhanced, target) + _ENVELOPE_WEIGHT * compute_envelope_loss(*spectra)
        loss += _LOG_MEL_WEIGHT * compute_log_mel_loss(*spectra)
        if recognition_loss:
            feature_distance, decoder_divergence = recognition_loss.compute_distances(noisy, enhanced, target, tokens)
            loss += _FEATURE_WEIGHT * feature_distance + _RECOGNITION_WEIGHT * decoder_divergence
        return loss

    training_dataset, validation_dataset = (
        build_dataset(speech_clips, noise_clips) for speech_clips, noise_clips in splits
    )
    validation_batches = list(
        _BatchLoader(validation_dataset).load_batches(range(-(-config.steps // _STEPS_PER_VALIDATION_STEP)))
    )
    batch_loader = _BatchLoader(training_dataset)
    optimizer = partial(Muon, precision=precision)
    history = fit_model(
        network,
        compute_loss,
        lambda rng: batch_loader.load_batches(rng.integers(2**62, size=config.steps).tolist()),
        lambda: validation_batches,
        TrainingSchedule(config.epochs, config.learning_rate, config.patience, None, config.seed, optimizer=optimizer),
        "Training the denoiser",
        checkpoint,
    )
    calibration_inputs = [clip[None] for seed in range(_CALIBRATION_BATCH_COUNT) for clip in training_dataset[seed][0]]
    model = export_to_onnx(network, torch.zeros(1, STRIDE_SAMPLES), {"format": MODEL_FORMAT}, calibration_inputs)
    write_atomically(output_directory / MODEL_FILE, model)
    return history


class _BatchLoader:
    """Mixes batches in persistent worker processes. On a CPU there are no workers: the network needs every core."""

    def __init__(self, dataset: MixtureDataset) -> None:
        is_gpu = get_training_device().type == "cuda"
        worker_count = (get_cpu_count() - 1) * is_gpu
        self._seeds: list[int] = []
        self._loader = DataLoader(
            dataset,
            None,
            sampler=self._seeds,
            num_workers=worker_count,
            persistent_workers=worker_count > 0,
            pin_memory=is_gpu,
        )

    def load_batches(self, seeds: Iterable[int]) -> Iterator[Batch]:
        self._seeds[:] = seeds
        return iter(self._loader)


def _compute_audio_digest(directories: Sequence[Path]) -> str:
    try:
        return compute_file_digest(*(file for directory in directories for file in list_audio_files(directory)))
    except OSError as error:
        raise AudioError(f"Can't read {error.filename}: {error.strerror}.") from error


def _read_and_split_clips(
    directories: Sequence[Path], rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return training clips and validation clips, at unit power. A single clip is used for both."""
    clips = []
    for directory in directories:
        usable_clips = [
            clip for clip in read_audio_directory(directory) if len(clip) >= _MIN_CLIP_SAMPLES and clip.var() > 1e-9
        ]
        if not usable_clips:
            raise AudioError(f"The audio in {directory} is all silent, or shorter than 0.1 seconds.")
        clips += [clip / compute_power(clip) ** 0.5 for clip in usable_clips]
    rng.shuffle(clips)  # type: ignore[arg-type]
    validation_count = max(1, int(_VALIDATION_FRACTION * len(clips)))
    return clips[validation_count:] or clips, clips[:validation_count]
