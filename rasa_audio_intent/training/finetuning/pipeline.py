"""`rasa-audio finetune`: from recordings and examples to a directory that is a valid `encoder`."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from rasa_audio_intent.asr.transcriber import Transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.vad import extract_speech
from rasa_audio_intent.encoders.factory import load_encoder
from rasa_audio_intent.encoders.neighbors import EmbeddingIndex
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.augmenter import Augmenter
from rasa_audio_intent.training.corpus import SamplingPolicy, build_corpus, read_recordings
from rasa_audio_intent.training.finetuning.config import FinetuningConfig
from rasa_audio_intent.training.finetuning.dataset import LabeledClip, list_labeled_clips, split_train_validation
from rasa_audio_intent.training.finetuning.networks import Student
from rasa_audio_intent.training.finetuning.split_encoder import SplitEncoder
from rasa_audio_intent.training.finetuning.trainer import Trainer
from rasa_audio_intent.training.loop import Checkpoint


@dataclass(frozen=True)
class FinetuningReport:
    """Accuracies on the validation clips. For `method: nearest`, the training clips are the bank."""

    training_clip_count: int
    validation_clip_count: int
    frozen_accuracy: float
    layer_accuracies: dict[str, float]
    supervised_accuracies: dict[str, float]  # by variant


def finetune_encoder(
    examples: Sequence[Example], options: Options, config: FinetuningConfig, output_directory: Path
) -> FinetuningReport:
    """`output_directory` is created atomically. Until then, checkpoints are kept in its sibling OUTPUT.partial."""
    output_directory = output_directory.expanduser().resolve()
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise AudioIntentError(f"{output_directory} already exists. Choose a new or empty directory, or delete it.")
    work_directory = output_directory.with_name(f"{output_directory.name}.partial")
    encoder = SplitEncoder(
        PretrainedModel.from_name(options.encoder, options.cache_dir), config.top_layers, config.precision
    )
    frozen_encoder = load_encoder(options)
    training_clips, validation_clips = split_train_validation(_collect_clips(examples, options, config), config.seed)
    if not validation_clips:
        raise AudioIntentError("No intent has two clips, so none can be held out for validation. Add some.")

    data_digest = compute_digest(
        [[(clip.key, clip.intent, clip.text) for clip in split] for split in (training_clips, validation_clips)]
    )
    settings = {
        **asdict(config),
        "encoder": encoder.identity,
        "data": data_digest,
        "noise": Augmenter(options).identity,
    }
    checkpoints = {variant: Checkpoint(work_directory / f"{variant}.checkpoint", settings) for variant in config.stages}
    for checkpoint in checkpoints.values():
        checkpoint.validate_header()
    work_directory.mkdir(parents=True, exist_ok=True)

    trainer = Trainer(encoder, training_clips, validation_clips, config, options)
    network = None
    supervised_accuracies: dict[str, float] = {}
    for variant, checkpoint in checkpoints.items():
        network = trainer.train_variant(variant, network, checkpoint)
        supervised_accuracies[variant] = trainer.compute_supervised_accuracy(network, trainer.validation_dataset)
    assert network is not None

    frozen_embeddings = [
        np.stack(
            [
                frozen_encoder.compute_embedding(extract_speech(clip.read_samples()).samples)[0]
                for clip in track_progress(split, "Running the frozen encoder")
            ]
        )
        for split in (training_clips, validation_clips)
    ]
    frame_caches = trainer.training_dataset.frame_cache, trainer.validation_dataset.frame_cache
    bank_embeddings, query_embeddings = (
        trainer.compute_layer_embeddings(network, frame_cache, frame_cache.original_row_indices)
        for frame_cache in frame_caches
    )
    report = FinetuningReport(
        len(training_clips),
        len(validation_clips),
        compute_nearest_accuracy(training_clips, frozen_embeddings[0], validation_clips, frozen_embeddings[1]),
        {
            layer: compute_nearest_accuracy(
                training_clips, bank_embeddings[layer], validation_clips, query_embeddings[layer]
            )
            for layer in bank_embeddings
        },
        supervised_accuracies,
    )
    _publish_encoder(encoder, network, work_directory, output_directory)
    for checkpoint in checkpoints.values():
        checkpoint.path.unlink()
    if not any(work_directory.iterdir()):
        work_directory.rmdir()
    return report


def compute_nearest_accuracy(
    bank_clips: Sequence[LabeledClip],
    bank_embeddings: np.ndarray,
    query_clips: Sequence[LabeledClip],
    query_embeddings: np.ndarray,
) -> float:
    """Return the accuracy of `method: nearest` on `query_clips`. Each clip has one embedding."""
    intents, labels = np.unique([clip.intent for clip in bank_clips], return_inverse=True)
    neighbors = EmbeddingIndex(bank_embeddings, labels, len(intents))
    predicted_intents = intents[[neighbors.compute_label_scores(embedding).argmax() for embedding in query_embeddings]]
    return float(np.mean(predicted_intents == [clip.intent for clip in query_clips]))


def _collect_clips(examples: Sequence[Example], options: Options, config: FinetuningConfig) -> list[LabeledClip]:
    recordings = read_recordings(options)
    # The default policy synthesizes every sentence in every voice, as `method: nearest` does.
    clips = list_labeled_clips(build_corpus(examples, options, SamplingPolicy(), recordings))
    if len({clip.intent for clip in clips}) < 2:
        raise AudioIntentError("Fine-tuning learns to discriminate intents, so it needs at least two. Add some.")
    if config.requires_text and not all(clip.text for clip in clips):
        return _fill_missing_transcripts(clips, options)
    return clips


def _fill_missing_transcripts(clips: list[LabeledClip], options: Options) -> list[LabeledClip]:
    transcriber = Transcriber(Vocabulary(), options)
    return [
        clip
        if clip.text
        else replace(clip, text=transcriber.transcribe_clip(ClipAnalysis(AudioClip(clip.read_samples()))).text)
        for clip in track_progress(clips, "Transcribing clips without a text")
    ]


def _publish_encoder(encoder: SplitEncoder, network: Student, work_directory: Path, output_directory: Path) -> None:
    staging_directory = work_directory / "unfinished-encoder"
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir()
    encoder.save_finetuned_model(staging_directory, network.top, network.export_head_weights())
    if output_directory.exists():
        output_directory.rmdir()
    staging_directory.rename(output_directory)
