"""An evaluation case, the model's prediction for it, and the rule that scores the prediction."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.prediction import IntentPrediction
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.parses import get_full_intent
from rasa_audio_intent.training.manifest import Recording

Entities = tuple[tuple[str, str], ...]  # (name, value)


@dataclass(frozen=True)
class PredictionRecord:
    """The field names are keys of audio_report.json."""

    intent: str  # the full name, such as "faq/hours", or FALLBACK_INTENT
    confidence: float
    best_intent: str | None  # the top-ranked intent, ignoring rejection
    text: str
    entities: Entities
    rejection: str | None  # the parse's reason, or "low_confidence" from FallbackClassifier
    scope: float  # the probability that the clip is in scope
    nearest: list[dict[str, Any]]  # text, intent, score

    @classmethod
    def from_parse(cls, parse: dict[str, Any]) -> "PredictionRecord":
        intent, audio = parse["intent"], parse["audio"]
        ranked_names = (entry["name"] for entry in parse.get("intent_ranking", []) if entry["name"] != FALLBACK_INTENT)
        best_name = next(ranked_names, None)
        return cls(
            intent=get_full_intent(intent["name"], parse),
            confidence=intent["confidence"],
            best_intent=best_name and get_full_intent(best_name, parse),
            text=parse["text"],
            entities=tuple((entity["entity"], str(entity["value"])) for entity in parse["entities"]),
            rejection=audio["rejection"] or ("low_confidence" if intent["name"] == FALLBACK_INTENT else None),
            scope=audio["scope"],
            nearest=audio["nearest"],
        )

    @classmethod
    def from_prediction(cls, prediction: IntentPrediction) -> "PredictionRecord":
        """`entities` is empty, because entity extraction needs Rasa's pipeline."""
        return cls(
            intent=prediction.intent,
            confidence=prediction.confidence,
            best_intent=prediction.ranking[0][0] if prediction.ranking else None,
            text=prediction.text,
            entities=(),
            rejection=prediction.rejection,
            scope=prediction.in_scope_probability,
            nearest=list(prediction.nearest),
        )


@dataclass(frozen=True)
class EvaluationCase:
    name: str
    load_clip: Callable[[], AudioClip] = field(repr=False)  # lazy: a manifest's clips may not fit in memory
    intent: str
    text: str = ""
    entities: Entities | None = None  # None if entities are not labeled

    @classmethod
    def from_recording(cls, recording: Recording) -> "EvaluationCase":
        load_clip = partial(AudioClip.from_file, recording.path)
        return cls(str(recording.path), load_clip, recording.intent, recording.text, recording.entities)


@dataclass(frozen=True)
class CaseResult:
    case: EvaluationCase
    prediction: PredictionRecord
    latency_seconds: float = 0.0

    @property
    def is_in_scope(self) -> bool:
        return self.case.intent != FALLBACK_INTENT

    @property
    def predicted_intent(self) -> str:
        """The prediction at the label's granularity: `faq/hours` becomes `faq` for a clip labeled `faq`."""
        return self.case.intent if self.is_intent_correct else self.prediction.intent

    @property
    def is_intent_correct(self) -> bool:
        return self.matches_label(self.prediction.intent)

    @property
    def is_correct(self) -> bool:
        """Entities count only for an in-scope clip whose entities are labeled."""
        if self.case.entities is None or not self.is_in_scope:
            return self.is_intent_correct
        expected, predicted = map(normalize_entities, (self.case.entities, self.prediction.entities))
        return self.is_intent_correct and expected == predicted

    def matches_label(self, intent: str | None) -> bool:
        return intent is not None and self.case.intent in (intent, intent.partition("/")[0])


def normalize_entities(entities: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    """Case-fold the values, and replace the typographic apostrophe that spreadsheets insert."""
    return {(name, value.casefold().replace("’", "'")) for name, value in entities}
