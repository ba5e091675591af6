"""A bot's text examples, independent of Rasa's types."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

FALLBACK_INTENT = "nlu_fallback"


@dataclass(frozen=True)
class Entity:
    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Example:
    text: str
    intent: str  # the full name, including a retrieval intent's response key: "faq/hours"
    entities: tuple[Entity, ...] = ()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Example":
        return cls(data["text"], data["intent"], tuple(Entity(**entity) for entity in data["entities"]))
