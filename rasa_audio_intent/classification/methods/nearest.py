"""`method: nearest`: nearest-neighbor search on the frozen encoder's embeddings."""

import numpy as np
from scipy.special import softmax

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.calibration import fit_weights, select_query_indices
from rasa_audio_intent.classification.methods.base import IntentScores, MethodParameters
from rasa_audio_intent.classification.methods.encoder_based import EncoderBasedMethod, NeighborSearch
from rasa_audio_intent.classification.methods.transcript_free import TranscriptFreeScorer
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.encoders.neighbors import EmbeddingIndex
from rasa_audio_intent.text.spoken_form import is_command, to_spoken_words
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.corpus import Corpus

_PRIOR_INVERSE_TEMPERATURE = np.array([40.0])


class NearestScorer(TranscriptFreeScorer):
    def __init__(self, bank: ExampleBank, encoder: AudioEncoder) -> None:
        super().__init__(bank)
        self._neighbor_search = NeighborSearch(bank, encoder)
        self._inverse_temperature = bank.method_arrays["sharpness"]

    def _score_speech(self, analysis: ClipAnalysis) -> IntentScores:
        neighbors = self._neighbor_search.score_clip(analysis)
        probabilities = softmax(self._inverse_temperature * neighbors.intent_similarities)
        return IntentScores(probabilities, 1.0, neighbors.example_similarities)


class NearestMethod(EncoderBasedMethod):
    def train_parameters(self, corpus: Corpus, vocabulary: Vocabulary) -> MethodParameters:
        return MethodParameters({"sharpness": _fit_inverse_temperature(corpus)}, corpus.recorded_examples)

    def load_scorer(self, bank: ExampleBank) -> NearestScorer:
        return NearestScorer(bank, self.load_encoder())


def _fit_inverse_temperature(corpus: Corpus) -> np.ndarray:
    """Calibrate the softmax over cosine similarities. Each query excludes the rows of its own speaker.

    Callers say a command verbatim but paraphrase a sentence, so a sentence also excludes the rows of its own example.
    """
    index = EmbeddingIndex(corpus.embeddings, corpus.labels, len(corpus.intents))
    query_indices = select_query_indices(len(corpus.labels))
    similarities = index.rows[query_indices] @ index.rows.T
    language_code, example_indices = corpus.options.language_code, corpus.example_indices
    is_sentence = np.array(
        [not is_command(to_spoken_words(example.text, language_code)) for example in corpus.examples]
    )
    # Each row of a command gets a unique negative id, so it excludes only itself.
    sentence_ids = np.where(is_sentence[example_indices], example_indices, -1 - np.arange(len(example_indices)))
    for group_ids in (corpus.speaker_ids, sentence_ids):
        similarities[group_ids[query_indices, None] == group_ids] = -np.inf
    scores = np.array([*map(index.by_label, similarities)])
    labels = corpus.labels[query_indices]
    has_target_rows = scores[np.arange(len(query_indices)), labels] > -1
    return fit_weights(scores[has_target_rows, :, None], labels[has_target_rows], _PRIOR_INVERSE_TEMPERATURE)
