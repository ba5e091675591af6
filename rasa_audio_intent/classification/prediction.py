"""The prediction for a clip or a text message."""

from dataclasses import dataclass, replace
from typing import Any

from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.spoken_form import is_command

SILENCE, NO_SPEECH, FILLER, NEGATED, OUT_OF_SCOPE = "silence", "no_speech", "filler", "negated", "out_of_scope"
# A clip that is rejected for one of these has no words, so it starts no turn.
NO_SPEECH_REASONS = (SILENCE, NO_SPEECH, FILLER)
# A rule is certain of an intent only as far as the transcript is correct.
_ASSIGNED_CONFIDENCE = 0.95
_MIN_CLEAR_TOKEN_LOG_PROB = -1.0


@dataclass(frozen=True)
class IntentPrediction:
    ranking: tuple[tuple[str, float], ...] = ()  # every intent with its probability, in descending order
    text: str = ""
    rejection: str | None = None
    in_scope_probability: float = 0.0  # that the input is one of the bot's intents
    nearest: tuple[dict[str, Any], ...] = ()  # the most similar examples, as {text, intent, score}
    speech_seconds: float = 0.0
    transcript: Transcript | None = None  # if the method transcribes
    # Spoken words that occur only in a negation beside the request: "not a latte, I want a mocha".
    negated_words: frozenset[str] = frozenset()

    @property
    def intent(self) -> str:
        return FALLBACK_INTENT if self.rejection else self.ranking[0][0]

    @property
    def confidence(self) -> float:
        return 1.0 if self.rejection else self.ranking[0][1]

    @property
    def is_unclear(self) -> bool:
        """Whether the transcript is short and improbable, so that the language model may have made it from noise."""
        if not (self.transcript and self.transcript.hypotheses):
            return False
        hypothesis = self.transcript.hypotheses[0]
        return is_command(hypothesis.words) and hypothesis.mean_token_log_prob < _MIN_CLEAR_TOKEN_LOG_PROB

    def mark_rejected(self, reason: str) -> "IntentPrediction":
        return replace(self, rejection=reason, in_scope_probability=0.0)

    def assign_intent(self, intent: str) -> "IntentPrediction":
        """Return an accepted prediction of `intent`. The other intents keep their order."""
        previous_ranking = self.ranking or ((intent, 1.0),)
        probabilities = {name: (1 - _ASSIGNED_CONFIDENCE) * probability for name, probability in previous_ranking}
        ranking = ((intent, _ASSIGNED_CONFIDENCE + probabilities.pop(intent, 0.0)), *probabilities.items())
        in_scope_probability = 1.0 if self.rejection else self.in_scope_probability
        return replace(self, ranking=ranking, rejection=None, in_scope_probability=in_scope_probability)

    def replace_scores(self, other: "IntentPrediction") -> "IntentPrediction":
        """Return the decision of `other`, which classified part of `text`, for this whole utterance."""
        return replace(other, text=self.text, speech_seconds=self.speech_seconds, transcript=self.transcript)
