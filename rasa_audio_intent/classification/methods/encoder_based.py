"""Shared code of the methods that embed audio with a pretrained encoder."""

from dataclasses import dataclass

import numpy as np

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import WARM_UP_SAMPLES
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.encoders.factory import load_encoder
from rasa_audio_intent.encoders.neighbors import EmbeddingIndex, TopKAggregator
from rasa_audio_intent.options import Options
from rasa_audio_intent.training.corpus import SamplingPolicy


class EncoderBasedMethod:
    """Implements the model handling of `IntentMethod`. Subclasses add `train_parameters` and `load_scorer`."""

    sampling_policy = SamplingPolicy()

    def __init__(self, options: Options) -> None:
        self._options = options

    def load_encoder(self) -> AudioEncoder:
        return load_encoder(self._options)

    def get_model_identities(self) -> dict[str, str]:
        return {"encoder": self.load_encoder().identity}

    def download_models(self) -> None:
        self.load_encoder().encode_frames(WARM_UP_SAMPLES)


@dataclass(frozen=True)
class NeighborScores:
    embedding: np.ndarray  # of the clip; shape (dimension,)
    segment_embeddings: np.ndarray  # of the clip; shape (segments, dimension)
    intent_similarities: np.ndarray  # for each intent, the mean cosine similarity of its nearest rows
    example_similarities: np.ndarray  # for each example, the cosine similarity of its nearest row


class NeighborSearch:
    """Embeds a clip and compares it with every row of the bank."""

    def __init__(self, bank: ExampleBank, encoder: AudioEncoder) -> None:
        self._encoder = encoder
        self._index = EmbeddingIndex(bank.arrays["embeddings"], bank.row_labels, len(bank.intents))
        self._aggregate_by_example = TopKAggregator(bank.arrays["row_phrases"], len(bank.all_examples))

    def score_clip(self, analysis: ClipAnalysis) -> NeighborScores:
        pooled = self._encoder.get_embedding(analysis)
        row_similarities = self._index.compute_similarities(pooled[0])
        return NeighborScores(
            pooled[0], pooled[1:], self._index.by_label(row_similarities), self._aggregate_by_example(row_similarities)
        )
