"""What a call reports about itself, for metrics, logs and captures."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.calls.backend import Parse
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.examples import FALLBACK_INTENT

logger = logging.getLogger(__name__)


class TurnSource(str, Enum):
    SPEECH = "speech"
    KEYS = "keys"
    TEXT = "text"
    EVENT = "event"
    UPLOAD = "upload"


class TurnOutcome(str, Enum):
    HANDLED = "handled"
    FALLBACK = "fallback"  # handled, with the intent `nlu_fallback`
    REPAIRED = "repaired"  # answered by the channel: "say that again", "hold on"
    IGNORED = "ignored"  # no speech, or an event whose intent is not in the domain
    DISCARDED = "discarded"  # input after the bot had requested a hang-up or a transfer
    FAILED = "failed"

    @classmethod
    def from_parse(cls, parse: Parse) -> "TurnOutcome":
        return cls.FALLBACK if parse["intent"]["name"] == FALLBACK_INTENT else cls.HANDLED


@dataclass
class TurnRecord:
    """If `is_sensitive` is true, an observer must not store or send `parse` and `clip`, nor any part of them."""

    source: TurnSource
    outcome: TurnOutcome = TurnOutcome.IGNORED
    parse: Parse | None = field(default=None, repr=False)
    clip: AudioClip | None = field(default=None, repr=False)
    context: DialogueContext = field(default=EMPTY_CONTEXT, repr=False)
    next_context: DialogueContext | None = field(default=None, repr=False)  # None if the bot did not get the turn
    is_sensitive: bool = False
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)  # of the message, besides that of the call
    stage_seconds: dict[str, float] = field(default_factory=dict)  # keys: `queue`, `parse` and `dialogue`

    @property
    def rejection(self) -> str | None:
        """The classifier's reason for rejecting the clip. It is None for a sensitive answer and for a repair."""
        if self.is_sensitive or self.outcome is TurnOutcome.REPAIRED or not self.parse:
            return None
        return self.parse.get("audio", {}).get("rejection")


class CallObserver:
    """Observes one call. The methods must not block."""

    def record_turn(self, turn: TurnRecord) -> None:
        """Called exactly once for each turn, whatever its outcome."""

    def record_queue_change(self, turn_count_change: int) -> None:
        """Called when input enters or leaves the turn queue."""

    def record_barge_in(self) -> None:
        """Called when the caller's input cancels a reply."""

    def record_synthesis(self, duration_seconds: float) -> None:
        """Called with the time from the request for a sentence to its audio, in the synthesizer's thread."""

    def record_call_start(self) -> None:
        """Called before any other method."""

    def record_call_end(self, reason: str) -> None:
        """Called after the last turn."""


class ObserverGroup:
    def __init__(self, observers: Iterable[CallObserver]) -> None:
        self._observers = tuple(observers)

    def notify_all(self, notify_observer: Callable[[CallObserver], None]) -> None:
        """An observer's exception is logged, and affects neither the call nor the other observers."""
        for observer in self._observers:
            try:
                notify_observer(observer)
            except Exception:
                logger.exception(f"{type(observer).__name__} failed.")
