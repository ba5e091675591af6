"""A scripted conversation: the caller's inputs, and what is expected after each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

USER, AUDIO, KEYS, SILENCE = "user", "audio", "keys", "silence"
BOT, UTTER, SLOT_WAS_SET, SLOT_WAS_NOT_SET = "bot", "utter", "slot_was_set", "slot_was_not_set"


@dataclass(frozen=True)
class InputStep:
    type: str  # USER, AUDIO, KEYS or SILENCE
    value: str  # the text, the file's path, the DTMF digits or the seconds
    line_number: int

    @property
    def is_synthesized(self) -> bool:
        """A payload such as `/greet` can't be spoken, so it is sent as text."""
        return self.type == USER and not self.value.startswith("/")

    @property
    def is_spoken(self) -> bool:
        return self.is_synthesized or self.type == AUDIO

    def __str__(self) -> str:
        return f"{self.type}: {self.value}"


@dataclass(frozen=True)
class SlotValue:
    value: Any  # as YAML resolves it
    text: str  # as it is written: YAML resolves the zip code 02134 to the integer 2134


@dataclass(frozen=True)
class Expectation:
    type: str  # BOT, UTTER, SLOT_WAS_SET or SLOT_WAS_NOT_SET
    value: str  # the response's text, its name, or the slot's name
    line_number: int
    slot_value: SlotValue | None = None  # None matches any value that is not null

    def __str__(self) -> str:
        return f"{self.type}: {self.value}" + (f": {self.slot_value.text}" if self.slot_value else "")


@dataclass(frozen=True)
class Exchange:
    input_step: InputStep | None  # None for the start of the call
    expectations: list[Expectation] = field(default_factory=list)


@dataclass(frozen=True)
class ConversationCase:
    name: str
    path: Path
    line_number: int
    exchanges: list[Exchange]  # the first one is the start of the call
    initial_slots: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def input_steps(self) -> list[InputStep]:
        return [exchange.input_step for exchange in self.exchanges if exchange.input_step]
