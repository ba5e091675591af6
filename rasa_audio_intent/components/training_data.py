"""Converts Rasa's training data to examples and a vocabulary."""

import logging
from dataclasses import replace

from rasa.shared.nlu.training_data.training_data import TrainingData

from rasa_audio_intent.components.graph_context import find_duckling_dimensions
from rasa_audio_intent.text.examples import Entity, Example
from rasa_audio_intent.text.values.inference import infer_formats
from rasa_audio_intent.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


def get_examples(training_data: TrainingData) -> list[Example]:
    return [
        Example(
            message.get("text"),
            message.get_full_intent(),
            tuple(Entity(entity["entity"], entity["start"], entity["end"]) for entity in message.get("entities", [])),
        )
        for message in training_data.intent_examples
        if message.get("text")
    ]


def build_vocabulary(training_data: TrainingData, language_code: str) -> Vocabulary:
    tables = [table for table in training_data.lookup_tables if isinstance(table["elements"], list)]
    vocabulary = Vocabulary(
        tuple(get_examples(training_data)),
        tuple((surface_form, str(value)) for surface_form, value in training_data.entity_synonyms.items()),
        tuple((table["name"], str(element)) for table in tables for element in table["elements"]),
    )
    regexes = [(feature["name"], feature["pattern"]) for feature in training_data.regex_features]
    return replace(vocabulary, formats=infer_formats(vocabulary, regexes, language_code, find_duckling_dimensions()))


def log_formats(vocabulary: Vocabulary) -> None:
    for entity_format in vocabulary.formats:
        pattern = f" {entity_format.pattern}" if entity_format.pattern else ""
        logger.info(f"Entity {entity_format.entity!r} has the format: {entity_format.type}{pattern}")
