"""The examples, synonyms and lookup tables of a bot's training data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rasa_audio_intent.text.examples import Entity, Example

CLOSED_LIST, FREE_TEXT = "closed list", "free text"
# It normalizes to one spoken word that no transcript contains.
VALUE_PLACEHOLDER = "ǂvalueǂ"


@dataclass(frozen=True)
class EntityFormat:
    entity: str
    type: str  # `text/values/inference.py` lists the types
    pattern: str = ""  # a regex that every value matches, if one is known


@dataclass(frozen=True)
class Vocabulary:
    examples: tuple[Example, ...] = ()
    synonyms: tuple[tuple[str, str], ...] = ()  # (surface form, canonical value)
    lookups: tuple[tuple[str, str], ...] = ()  # (entity name, surface form)
    formats: tuple[EntityFormat, ...] = ()  # format version 1 has none

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Vocabulary":
        synonyms, lookups = (tuple((first, second) for first, second in data[key]) for key in ("synonyms", "lookups"))
        formats = tuple(EntityFormat(**entity_format) for entity_format in data.get("formats", ()))
        return cls(tuple(map(Example.from_json, data["examples"])), synonyms, lookups, formats)

    @property
    def open_entities(self) -> set[str]:
        """The entities whose examples illustrate a format, and say nothing about which value a caller has."""
        return {
            entity_format.entity for entity_format in self.formats if entity_format.type not in (CLOSED_LIST, FREE_TEXT)
        }

    def list_delexicalized_examples(self) -> list[Example]:
        """Return the examples with `VALUE_PLACEHOLDER` for each open value."""
        open_entities, examples = self.open_entities, []
        for example in self.examples:
            text, entities, shift = example.text, [], 0
            for entity in sorted(example.entities, key=lambda entity: entity.start):
                start, end = entity.start + shift, entity.end + shift
                if entity.name in open_entities:
                    text = text[:start] + VALUE_PLACEHOLDER + text[end:]
                    shift += len(VALUE_PLACEHOLDER) - (end - start)
                else:
                    entities.append(Entity(entity.name, start, end))
            examples.append(Example(text, example.intent, tuple(entities)))
        return examples

    def group_annotated_values(self) -> dict[str, list[str]]:
        """Return the annotated surface forms of each entity, with repetitions."""
        values_by_entity: dict[str, list[str]] = {}
        for example in self.examples:
            for entity in example.entities:
                values_by_entity.setdefault(entity.name, []).append(example.text[entity.start : entity.end])
        return values_by_entity

    def list_entity_values(self) -> list[tuple[str, str]]:
        """Return (entity name, surface form) pairs, except open values. An unknown value's synonym has no name."""
        annotated_values = [
            (entity.name, example.text[entity.start : entity.end])
            for example in self.examples
            for entity in example.entities
        ]
        entity_by_value = {
            surface_form.casefold(): entity_name for entity_name, surface_form in (*self.lookups, *annotated_values)
        }
        synonyms = [(entity_by_value.get(value.casefold(), ""), surface_form) for surface_form, value in self.synonyms]
        open_entities = self.open_entities
        return [
            pair
            for pair in dict.fromkeys([*annotated_values, *self.lookups, *synonyms])
            if pair[0] not in open_entities
        ]
