"""Predicts the intent of clips and text messages with a trained bank."""

from itertools import combinations
from typing import Any

import numpy as np

from rasa_audio_intent.asr.recognizer import load_recognizer
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.acceptance.example_index import ExampleIndex, TextMatch
from rasa_audio_intent.classification.acceptance.rules import AcceptanceRules
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import WARM_UP_SAMPLES, WARM_UP_TEXT, IntentScores
from rasa_audio_intent.classification.methods.recordings import MISRECOGNIZED_ARRAY, RecordingMatcher
from rasa_audio_intent.classification.methods.registry import get_method
from rasa_audio_intent.classification.prediction import NO_SPEECH, OUT_OF_SCOPE, SILENCE, IntentPrediction
from rasa_audio_intent.encoders.neighbors import EmbeddingIndex, normalize_l2
from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.spoken_form import Words

NEAREST_EXAMPLE_COUNT = 3


def download_models(options: Options, has_transcriber: bool) -> None:
    """Download and convert every model that serving needs."""
    get_method(options).download_models()
    if has_transcriber:
        load_recognizer(options)


class IntentPredictor:
    """Ranks the method's scores and applies the rejection threshold and the acceptance rules. Thread-safe."""

    def __init__(self, bank: ExampleBank) -> None:
        self.bank = bank
        method = get_method(bank.options)
        for option_name, identity in method.get_model_identities().items():
            if identity != bank.models[option_name]:
                raise ModelError(
                    f"The {option_name} {getattr(bank.options, option_name)} has other weights on this machine than "
                    "those that the model was trained with. Restore the original weights, or run `rasa train`."
                )
        self._intents, self._examples = bank.intents, bank.all_examples
        self._encoder = method.load_encoder()
        self._scorer = method.load_scorer(bank)
        self._recording_matcher = (
            RecordingMatcher(bank, self._encoder)
            if self._encoder and MISRECOGNIZED_ARRAY in bank.method_arrays
            else None
        )
        # Without the recordings: their transcripts may be incorrect, and are never shown.
        self._example_index = ExampleIndex(bank.examples, bank.options.language_code)
        self._rules = AcceptanceRules(self._example_index, self._match_words, bank.options.language_code)

    def warm_up(self) -> None:
        """Load the models now, so that the first request has no extra latency and a missing model fails at startup."""
        self.predict_audio(analysis := ClipAnalysis(AudioClip(WARM_UP_SAMPLES)))
        if self._encoder:
            self._encoder.get_embedding(analysis)
        self.predict_text(WARM_UP_TEXT)

    def predict_audio(self, analysis: ClipAnalysis, context: DialogueContext = EMPTY_CONTEXT) -> IntentPrediction:
        if analysis.speech.is_silent:
            return IntentPrediction(rejection=SILENCE)
        scores = self._scorer.score_audio(analysis, context)
        speech_seconds = analysis.speech.duration_seconds
        prediction = (
            self._build_prediction(scores, scores.text, speech_seconds)
            if scores
            else IntentPrediction(rejection=NO_SPEECH)
        )
        transcript_text = prediction.transcript.text if prediction.transcript else ""
        if self._recording_matcher and (intent := self._recording_matcher.find_intent(analysis, transcript_text)):
            if intent != FALLBACK_INTENT:
                return prediction.assign_intent(intent)
            return prediction if prediction.rejection else prediction.mark_rejected(OUT_OF_SCOPE)
        return self._rules.apply_rules(prediction, context)

    def predict_text(self, text: str) -> IntentPrediction:
        return self._rules.apply_rules(self._build_prediction(self._scorer.score_text(text), text, 0.0), EMPTY_CONTEXT)

    def list_similar_intents(self) -> list[tuple[str, str, float]]:
        """Return each pair of intents with the cosine similarity of their mean embeddings, in descending order."""
        if not self._encoder:
            return []
        row_labels = self.bank.row_labels
        rows = EmbeddingIndex(self.bank.arrays["embeddings"], row_labels, len(self._intents)).rows
        sums = np.zeros((len(self._intents), rows.shape[1]))
        np.add.at(sums, row_labels, rows)
        similarities = normalize_l2(sums) @ normalize_l2(sums).T
        pairs = [
            (self._intents[first], self._intents[second], float(similarities[first, second]))
            for first, second in combinations(range(len(similarities)), 2)
        ]
        return sorted(pairs, key=lambda pair: -pair[2])

    def _match_words(self, words: Words) -> TextMatch:
        scores = self._scorer.score_text(text := " ".join(words))
        nearest_examples = {}
        if (similarities := scores.example_similarities) is not None:
            for index in np.argsort(similarities[: len(self.bank.examples)]):
                example_words = self._example_index.example_words[index]
                nearest_examples[self._examples[index].intent] = (example_words, float(similarities[index]))
        return TextMatch(self._build_prediction(scores, text, 0.0), nearest_examples)

    def _build_prediction(self, scores: IntentScores, text: str, speech_seconds: float) -> IntentPrediction:
        order = np.argsort(-scores.probabilities, kind="stable")
        ranking = tuple((self._intents[index], float(scores.probabilities[index])) for index in order)
        # Examples and recordings of nlu_fallback are negative examples.
        in_scope_probability = scores.in_scope_probability * (1 - dict(ranking).get(FALLBACK_INTENT, 0.0))
        is_rejected = in_scope_probability < self.bank.options.rejection or ranking[0][0] == FALLBACK_INTENT
        return IntentPrediction(
            ranking=tuple(pair for pair in ranking if pair[0] != FALLBACK_INTENT),
            text=text,
            rejection=OUT_OF_SCOPE if is_rejected else None,
            in_scope_probability=in_scope_probability,
            nearest=self._get_nearest_examples(scores.example_similarities),
            speech_seconds=speech_seconds,
            transcript=scores.transcript,
        )

    def _get_nearest_examples(self, similarities: np.ndarray | None) -> tuple[dict[str, Any], ...]:
        if similarities is None:
            return ()
        return tuple(
            {
                "text": self._get_public_text(index, similarities),
                "intent": self._examples[index].intent,
                "score": round(float(similarities[index]), 3),
            }
            for index in np.argsort(-similarities)[:NEAREST_EXAMPLE_COUNT]
        )

    def _get_public_text(self, example_index: int, similarities: np.ndarray) -> str:
        """A recording's transcript is private, so the most similar text example of its intent represents it."""
        examples = self.bank.examples
        if example_index < len(examples):
            return examples[example_index].text
        intent = self._examples[example_index].intent
        indices = [index for index, example in enumerate(examples) if example.intent == intent]
        return examples[indices[similarities[indices].argmax()]].text if indices else ""
