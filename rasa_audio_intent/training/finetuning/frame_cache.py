"""The frozen layers' output for a corpus: computed once, cached, and read back in batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import safetensors.torch
import torch
from torch.nn.utils.rnn import pad_sequence

from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.training.augmenter import Augmenter, SourceClip
from rasa_audio_intent.training.finetuning.dataset import LabeledClip
from rasa_audio_intent.training.finetuning.split_encoder import SplitEncoder

_CACHE_NAMESPACE = "frozen-frames-v1"
# Rows of similar length share a batch, which reduces padding. This jitter varies the batches between epochs.
_LENGTH_JITTER = 0.15


class FrameCache:
    """Holds each clip and its augmented copies.

    Row `n * rows_per_clip + a` is augmentation `a` of clip `n`, and augmentation 0 is the original.
    """

    def __init__(
        self, clips: Sequence[LabeledClip], augmentation_count: int, augmenter: Augmenter, encoder: SplitEncoder
    ) -> None:
        self.clips = clips
        self.rows_per_clip = 1 + augmentation_count
        self._augmenter = augmenter
        self._encoder = encoder
        self._cache = encoder.source.cache
        row_indices = range(len(clips) * self.rows_per_clip)
        self._lengths = np.array(
            [
                len(self._read_row(row_index)["frames"])
                for row_index in track_progress(row_indices, "Running frozen layers")
            ]
        )

    @property
    def row_indices(self) -> np.ndarray:
        return np.arange(len(self._lengths))

    @property
    def original_row_indices(self) -> np.ndarray:
        return self.row_indices[:: self.rows_per_clip]

    def batch_by_length(self, row_indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
        """Split `row_indices` into batches, in ascending order of length."""
        return _split_into_batches(row_indices[np.argsort(self._lengths[row_indices], kind="stable")], batch_size)

    def sample_batches(self, batch_size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Batch one random row per clip. Rows are paired by intent, so each has a positive for the neighbor loss."""
        row_indices = self.original_row_indices + rng.integers(self.rows_per_clip, size=len(self.clips))
        lengths = self._lengths[row_indices] * rng.lognormal(0, _LENGTH_JITTER, len(row_indices))
        intents = np.array([clip.intent for clip in self.clips])
        for intent in np.unique(intents):
            intent_indices = np.flatnonzero(intents == intent)
            intent_indices = intent_indices[np.argsort(lengths[intent_indices])]
            lengths[intent_indices[:-1:2]] = lengths[intent_indices[1::2]]
        batches = _split_into_batches(row_indices[np.argsort(lengths)], batch_size)
        return (batches[index] for index in rng.permutation(len(batches)))

    def load_padded_batch(self, row_indices: np.ndarray) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the padded frames, each row's frame count, and each row's count of pooled frames."""
        entries = [self._read_row(int(row_index)) for row_index in row_indices]
        frames = pad_sequence([entry["frames"] for entry in entries], batch_first=True)
        return frames, torch.from_numpy(self._lengths[row_indices]), torch.stack([entry["pooled"] for entry in entries])

    def _read_row(self, row_index: int) -> dict[str, torch.Tensor]:
        clip, augmentation_index = self.clips[row_index // self.rows_per_clip], row_index % self.rows_per_clip
        return safetensors.torch.load(
            self._cache.get_entry(_CACHE_NAMESPACE, self._get_cache_key(clip, augmentation_index))
            or self._encode_clip(clip)[augmentation_index]
        )

    def _get_cache_key(self, clip: LabeledClip, augmentation_index: int) -> str:
        return compute_digest(self._encoder.identity, self._augmenter.identity, clip.key, augmentation_index)

    def _encode_clip(self, clip: LabeledClip) -> list[bytes]:
        entries = []
        for augmentation_index, samples in enumerate(
            self._augmenter.generate_rows(SourceClip(0, "", clip.key, self.rows_per_clip, clip.read_samples, True))
        ):
            with self._encoder.create_autocast():
                frames, pooled_length = self._encoder.encode_frozen_frames(samples)
            entries.append(
                safetensors.torch.save({"frames": frames.half().contiguous(), "pooled": torch.tensor(pooled_length)})
            )
            self._cache.put_entry(_CACHE_NAMESPACE, self._get_cache_key(clip, augmentation_index), entries[-1])
        return entries


def _split_into_batches(row_indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return np.array_split(row_indices, -(-len(row_indices) // batch_size))
