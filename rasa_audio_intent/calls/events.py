"""The input events that a transport yields, and the call events that the bot receives as intents."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from rasa_audio_intent.calls.backend import Parse

CALL_STARTED = "call_started"
CALL_ENDED = "call_ended"
CALLER_SILENT = "caller_silent"
KEY_PRESSED = "key_pressed"
_DTMF_DIGIT_NAMES = {"*": "star", "#": "hash"}


@dataclass(frozen=True, eq=False)
class AudioFrame:
    samples: np.ndarray = field(repr=False)  # mono float32
    sample_rate_hz: int


@dataclass(frozen=True)
class DtmfDigit:
    digit: str  # one of 0-9, *, # and A-D


@dataclass(frozen=True)
class TextInput:
    text: str


@dataclass(frozen=True)
class PushToTalk:
    is_pressed: bool


@dataclass(frozen=True)
class ModeChange:
    is_hands_free: bool


InputEvent = AudioFrame | DtmfDigit | TextInput | PushToTalk | ModeChange


@dataclass(frozen=True)
class CallEvent:
    """An event for the bot. `text` defaults to None, because an active form would fill its slot with any text."""

    intents: tuple[str, ...]  # the first one that the domain has is sent
    entities: dict[str, str | int] = field(default_factory=dict)
    text: str | None = None

    @classmethod
    def from_dtmf_digit(cls, digit: str) -> "CallEvent":
        return cls((f"key_{_DTMF_DIGIT_NAMES.get(digit, digit.lower())}", KEY_PRESSED), {"key": digit}, digit)

    def to_parse(self, domain_intents: Collection[str]) -> Parse | None:
        """Return None if `domain_intents` has none of `intents`, because the bot would only run its fallback."""
        ranking = [{"name": name, "confidence": 1.0} for name in self.intents if name in domain_intents]
        if not ranking:
            return None
        entities = [{"entity": name, "value": value} for name, value in self.entities.items()]
        return {"text": self.text, "intent": ranking[0], "intent_ranking": ranking[:1], "entities": entities}
