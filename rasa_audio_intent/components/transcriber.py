"""The optional graph component that transcribes a clip for the pipeline's featurizers and entity extractors."""

import json
from dataclasses import asdict
from typing import Any

from rasa.engine.graph import ExecutionContext, GraphComponent
from rasa.engine.recipes.default_recipe import DefaultV1Recipe
from rasa.engine.storage.resource import Resource
from rasa.engine.storage.storage import ModelStorage
from rasa.shared.nlu.training_data.message import Message
from rasa.shared.nlu.training_data.training_data import TrainingData

from rasa_audio_intent.asr.transcriber import Transcriber, load_transcriber
from rasa_audio_intent.components.fingerprint import compute_fingerprint
from rasa_audio_intent.components.graph_context import (
    find_duckling_dimensions,
    find_training_language,
    get_options,
    translate_errors,
)
from rasa_audio_intent.components.messages import get_clip_analysis, get_dialogue_context, write_transcript
from rasa_audio_intent.components.text_consumers import has_text_consumer
from rasa_audio_intent.components.training_data import build_vocabulary, log_formats
from rasa_audio_intent.errors import ModelError, OptionError
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.vocabulary import Vocabulary

FORMAT_VERSION = 2
_READABLE_VERSIONS = (1, 2)
_VOCABULARY_FILE = "vocabulary.json"


@DefaultV1Recipe.register([DefaultV1Recipe.ComponentType.INTENT_CLASSIFIER], is_trainable=True)
class AudioTranscriber(GraphComponent):
    """Persists only the vocabulary and language. `load` reads the model names from the classifier's options."""

    def __init__(
        self,
        model_storage: ModelStorage,
        resource: Resource,
        *,
        training_language: str | None = None,
        training_options: Options | None = None,
        transcriber: Transcriber | None = None,
        should_set_text: bool = True,
    ) -> None:
        self._model_storage = model_storage
        self._resource = resource
        self._training_language = training_language
        self._training_options = training_options or Options()
        self._transcriber = transcriber
        self._should_set_text = should_set_text

    @classmethod
    @translate_errors()
    def create(
        cls,
        config: dict[str, Any],
        model_storage: ModelStorage,
        resource: Resource,
        execution_context: ExecutionContext,
    ) -> "AudioTranscriber":
        if config:
            raise OptionError(f"AudioTranscriber has no options. Put {', '.join(config)} on AudioIntentClassifier.")
        language = find_training_language()
        options = get_options(execution_context.graph_schema, language)
        return cls(model_storage, resource, training_language=language, training_options=options)

    @classmethod
    @translate_errors()
    def load(
        cls,
        config: dict[str, Any],
        model_storage: ModelStorage,
        resource: Resource,
        execution_context: ExecutionContext,
        **kwargs: Any,
    ) -> "AudioTranscriber":
        if execution_context.is_finetuning:
            return cls.create(config, model_storage, resource, execution_context)
        try:
            with model_storage.read_from(resource) as directory:
                document = json.loads((directory / _VOCABULARY_FILE).read_bytes())
            if document["version"] not in _READABLE_VERSIONS:
                raise ValueError(f"it has format {document['version']}, and this release reads up to {FORMAT_VERSION}")
            vocabulary, language = Vocabulary.from_json(document["vocabulary"]), document["language"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"Can't read the model's vocabulary ({error}). Run `rasa train --force`.") from error
        options = get_options(execution_context.graph_schema, language)
        return cls(
            model_storage,
            resource,
            transcriber=load_transcriber(vocabulary, options),
            should_set_text=has_text_consumer(execution_context.graph_schema, vocabulary),
        )

    @classmethod
    def fingerprint_addon(cls, config: dict[str, Any]) -> str:
        return compute_fingerprint(FORMAT_VERSION, find_training_language(), find_duckling_dimensions())

    def train(self, training_data: TrainingData) -> Resource:
        vocabulary = build_vocabulary(training_data, self._training_options.language_code)
        log_formats(vocabulary)
        with self._model_storage.write_to(self._resource) as directory:
            document = {
                "version": FORMAT_VERSION,
                "language": self._training_language,
                "vocabulary": asdict(vocabulary),
            }
            (directory / _VOCABULARY_FILE).write_text(json.dumps(document))
        return self._resource

    def process(self, messages: list[Message]) -> list[Message]:
        for message in messages:
            if self._transcriber and (analysis := get_clip_analysis(message)):
                transcript = self._transcriber.transcribe_clip(analysis, get_dialogue_context(message))
                write_transcript(message, transcript, self._should_set_text)
        return messages
