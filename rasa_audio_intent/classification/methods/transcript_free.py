"""Shared code of the scorers that use neither a recognizer nor a sentence encoder."""

from abc import ABC, abstractmethod

from rapidfuzz import fuzz, process, utils
from scipy.special import softmax

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import IntentScores
from rasa_audio_intent.encoders.neighbors import TopKAggregator
from rasa_audio_intent.text.dialogue_context import DialogueContext

# Without a transcript, only the VAD detects speech, and it scores some short words as low as fan noise.
_MIN_SPEECH_PROBABILITY = 0.1
_TEXT_INVERSE_TEMPERATURE = 20.0


class TranscriptFreeScorer(ABC):
    """An `IntentScorer` that detects speech with the VAD, and scores text by fuzzy string matching."""

    def __init__(self, bank: ExampleBank) -> None:
        self._example_texts = [example.text for example in bank.all_examples]
        self._aggregate_by_intent = TopKAggregator(bank.example_labels, len(bank.intents))

    def score_audio(self, analysis: ClipAnalysis, context: DialogueContext) -> IntentScores | None:
        if analysis.speech.max_speech_probability < _MIN_SPEECH_PROBABILITY:
            return None
        return self._score_speech(analysis)

    def score_text(self, text: str) -> IntentScores:
        ratios = process.cdist(
            [text], self._example_texts, scorer=fuzz.token_sort_ratio, processor=utils.default_process
        )
        example_similarities = ratios[0] / 100
        intent_similarities = self._aggregate_by_intent(example_similarities)
        probabilities = softmax(_TEXT_INVERSE_TEMPERATURE * intent_similarities)
        return IntentScores(probabilities, float(intent_similarities.max()), example_similarities)

    @abstractmethod
    def _score_speech(self, analysis: ClipAnalysis) -> IntentScores:
        """Score a clip in which the VAD has detected speech."""
