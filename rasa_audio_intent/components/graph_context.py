"""Reads options, the language and the vocabulary from Rasa's graph, and converts errors to Rasa's exception type."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rasa.core.processor import MessageProcessor
from rasa.engine.graph import GraphModelConfiguration, GraphSchema
from rasa.engine.storage.resource import Resource
from rasa.nlu.extractors.duckling_entity_extractor import DucklingEntityExtractor
from rasa.shared.exceptions import InvalidConfigException

from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.vocabulary import Vocabulary


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise `InvalidConfigException`, which Rasa prints as one line. Other types are printed with two tracebacks."""
    try:
        yield
    except AudioIntentError as error:
        raise InvalidConfigException(str(error)) from error


def is_cached(config: dict[str, Any]) -> bool:
    """Return whether `config` belongs to a node that Rasa has restored from its training cache.

    Rasa calls `fingerprint_addon` for such a node too, with the cached output in place of the component's config.
    """
    return isinstance(config.get("output"), Resource)


def find_classifier_name(schema: GraphSchema) -> str | None:
    """Return the name of the node of `AudioIntentClassifier`."""
    return next((name for name, node in schema.nodes.items() if getattr(node.uses, "has_audio_options", False)), None)


def get_options(schema: GraphSchema, language: str | None) -> Options:
    """Return the classifier's options, or the defaults if `schema` has no classifier. `language` is config.yml's."""
    name = find_classifier_name(schema)
    return Options.from_config(schema.nodes[name].config if name else {}, language)


def get_vocabulary(processor: MessageProcessor) -> Vocabulary:
    """Return the vocabulary of the model's `AudioIntentClassifier`. Rasa has no public access to a loaded component."""
    name = find_classifier_name(processor.model_metadata.predict_schema)
    return processor.graph_runner._instantiated_nodes[name]._component.vocabulary if name else Vocabulary()


def find_training_language() -> str | None:
    """Return config.yml's `language` during training. Rasa passes it neither to components nor to fingerprints."""
    configuration = _find_model_configuration()
    return configuration.language if configuration else None


def find_duckling_dimensions() -> list[str] | None:
    """Return the dimensions that the pipeline being trained extracts with Duckling, or None for all dimensions.

    Duckling is not trainable, so it is only in the prediction graph, which Rasa passes to no component in training.
    """
    configuration = _find_model_configuration()
    nodes = configuration.predict_schema.nodes.values() if configuration else ()
    dimension_lists = [
        node.config.get("dimensions") for node in nodes if issubclass(node.uses, DucklingEntityExtractor)
    ]
    return sorted({name for names in dimension_lists for name in names}) if all(dimension_lists) else None


def _find_model_configuration() -> GraphModelConfiguration | None:
    """Return the argument of `GraphTrainer.train`, which runs the whole graph in the calling thread."""
    values = (frame.f_locals.get("model_configuration") for frame, _ in traceback.walk_stack(None))
    return next((value for value in values if isinstance(value, GraphModelConfiguration)), None)
