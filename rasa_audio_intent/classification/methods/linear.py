"""`method: linear`: logistic regression on the frozen encoder's embeddings."""

import numpy as np
from scipy.special import softmax

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import IntentScores, MethodParameters
from rasa_audio_intent.classification.methods.encoder_based import EncoderBasedMethod, NeighborSearch
from rasa_audio_intent.classification.methods.transcript_free import TranscriptFreeScorer
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.corpus import Corpus

# scikit-learn's C. Callers differ from the bank's few voices, so the regularization is strong.
_INVERSE_REGULARIZATION = 0.1


class LinearScorer(TranscriptFreeScorer):
    def __init__(self, bank: ExampleBank, encoder: AudioEncoder) -> None:
        super().__init__(bank)
        self._neighbor_search = NeighborSearch(bank, encoder)
        arrays = bank.method_arrays
        self._weights, self._bias = arrays["weights"], arrays["bias"]

    def _score_speech(self, analysis: ClipAnalysis) -> IntentScores:
        neighbors = self._neighbor_search.score_clip(analysis)
        probabilities = softmax(self._weights @ neighbors.embedding + self._bias)
        return IntentScores(probabilities, 1.0, neighbors.example_similarities)


class LinearMethod(EncoderBasedMethod):
    def train_parameters(self, corpus: Corpus, vocabulary: Vocabulary) -> MethodParameters:
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler().fit(corpus.embeddings)
        weights = np.zeros((len(corpus.intents), len(scaler.mean_)))
        # An intent without audio keeps a probability of zero.
        bias = np.where(np.bincount(corpus.labels, minlength=len(weights)), 0, -np.inf)
        if len(np.unique(corpus.labels)) > 1:
            model = LogisticRegression(C=_INVERSE_REGULARIZATION, class_weight="balanced", max_iter=1000)
            model.fit(scaler.transform(corpus.embeddings), corpus.labels)
            # A binary model has one row of coefficients, which scores the second class against the first.
            fitted_labels = model.classes_[-len(model.coef_) :]
            weights[fitted_labels] = model.coef_ / scaler.scale_
            bias[fitted_labels] = model.intercept_ - weights[fitted_labels] @ scaler.mean_
        arrays = {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}
        return MethodParameters(arrays, corpus.recorded_examples)

    def load_scorer(self, bank: ExampleBank) -> LinearScorer:
        return LinearScorer(bank, self.load_encoder())
