"""`method: tcn`: a temporal convolutional network on mel bands (Ali, Brutti and Falavigna), served without torch."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.features import compute_log_mel
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import IntentScores, MethodParameters
from rasa_audio_intent.classification.methods.encoder_free import EncoderFreeMethod
from rasa_audio_intent.classification.methods.transcript_free import TranscriptFreeScorer
from rasa_audio_intent.runtime.onnx_model import create_onnx_session
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.corpus import Corpus

_MEL_BANDS = 40
_HOP_SAMPLES = SAMPLE_RATE_HZ // 100
_MIN_FRAMES = 8
# One unit of `compute_log_mel` is 40 dB. Energy over 55 dB below the peak depends on the microphone, not the words.
_DYNAMIC_RANGE = 55 / 40


class TcnClassifier:
    """Runs the stored ONNX graph."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._session = create_onnx_session(arrays["onnx"].tobytes(), thread_count=1)

    def compute_probabilities(self, speech_samples: np.ndarray) -> np.ndarray:
        return softmax(self._session.run(None, {"input": compute_mel_features(speech_samples)[None]})[0][0])


class TcnScorer(TranscriptFreeScorer):
    def __init__(self, bank: ExampleBank) -> None:
        super().__init__(bank)
        self._classifier = TcnClassifier(bank.method_arrays)

    def _score_speech(self, analysis: ClipAnalysis) -> IntentScores:
        return IntentScores(self._classifier.compute_probabilities(analysis.speech.samples), 1.0)


class TcnMethod(EncoderFreeMethod):
    def train_parameters(self, corpus: Corpus, vocabulary: Vocabulary) -> MethodParameters:
        from rasa_audio_intent.training.tcn import train_network

        features = [compute_mel_features(samples) for samples in corpus.generate_waveforms()]
        onnx_bytes = train_network(features, corpus.labels, len(corpus.intents))
        return MethodParameters({"onnx": np.frombuffer(onnx_bytes, np.uint8)}, corpus.recorded_examples)

    def load_scorer(self, bank: ExampleBank) -> TcnScorer:
        return TcnScorer(bank)


def compute_mel_features(samples: np.ndarray) -> np.ndarray:
    """Return shape (bands, frames), with values from -1 to 0."""
    mel = compute_log_mel(samples, _MEL_BANDS)[:, : max(_MIN_FRAMES, len(samples) // _HOP_SAMPLES)]
    return np.maximum((mel - mel.max()) / _DYNAMIC_RANGE, -1).astype(np.float32)
