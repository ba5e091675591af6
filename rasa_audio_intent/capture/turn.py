"""A spoken turn, and the signs that the bot misheard it."""

import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.prediction import NO_SPEECH_REASONS
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.parses import get_accepted_slot

# The weights order the review list. Most clips without speech are noise, so they rank just above certain turns.
DOUBT_WEIGHTS = {"rejected": 4, "asked_again": 4, "withheld": 4, "low_margin": 2, "no_speech": 1}
_MIN_CERTAIN_MARGIN = 0.6


@dataclass(frozen=True)
class SpokenTurn:
    sender_id: str
    channel_name: str
    clip: AudioClip
    context: DialogueContext  # in which the clip was parsed
    parse: dict[str, Any] = field(repr=False)
    next_context: DialogueContext | None = None  # after the bot's replies; None if the bot did not get the turn
    is_repair: bool = False  # the channel answered it, as it does "say that again"
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    timestamp: float = field(default_factory=time.time)

    @property
    def margin(self) -> float:
        """The smaller of the lead of the best intent over the second, and the lowest value confidence."""
        ranking = self.parse.get("intent_ranking") or ()
        best, second, *_ = *(entry["confidence"] for entry in ranking if entry["name"] != FALLBACK_INTENT), 0.0, 0.0
        value_confidences = self.parse["audio"].get("value_confidence", {}).values()
        # A free-text answer fills its slot under any intent.
        intent_margin = 1.0 if self._is_answer_accepted and self.context.accepts_free_text else best - second
        return float(min([intent_margin, *value_confidences]))

    def list_doubts(self) -> list[str]:
        """Return the keys of `DOUBT_WEIGHTS` that apply."""
        if self.parse["audio"]["rejection"] in NO_SPEECH_REASONS:
            return ["no_speech"]
        if self.is_repair:
            return []
        is_rejected = self.parse["intent"]["name"] == FALLBACK_INTENT and not self._is_answer_accepted
        conditions = {
            "rejected": is_rejected,
            "asked_again": self._is_asked_again,
            "withheld": bool(self.parse["audio"].get("withheld")),
            "low_margin": not is_rejected and self.margin < _MIN_CERTAIN_MARGIN,
        }
        return [doubt for doubt, is_met in conditions.items() if is_met]

    def compute_priority(self) -> float:
        """Return the sort key of the review list. The margin only orders turns that have the same doubts."""
        doubts = self.list_doubts()
        return sum(DOUBT_WEIGHTS[doubt] for doubt in doubts) + (1 - self.margin if "low_margin" in doubts else 0) / 2

    @property
    def _is_answer_accepted(self) -> bool:
        return bool(self.next_context and get_accepted_slot(self.parse, self.context, self.next_context))

    @property
    def _is_asked_again(self) -> bool:
        before, after = self.context, self.next_context
        if after is None:
            return False
        if before.requested_slot:
            return before.requested_slot == after.requested_slot
        return before.prompt.endswith("?") and before.prompt == after.prompt
