"""The graph component that predicts the intent of a clip."""

from typing import Any

from rasa.engine.graph import ExecutionContext, GraphComponent
from rasa.engine.recipes.default_recipe import DefaultV1Recipe
from rasa.engine.storage.resource import Resource
from rasa.engine.storage.storage import ModelStorage
from rasa.nlu.classifiers.classifier import IntentClassifier
from rasa.shared.nlu.training_data.message import Message
from rasa.shared.nlu.training_data.training_data import TrainingData

from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.classification.answers import AnswerResolver
from rasa_audio_intent.classification.bank import FORMAT_VERSION, ExampleBank
from rasa_audio_intent.classification.bank_builder import build_bank, get_training_inputs
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.components.fingerprint import compute_fingerprint
from rasa_audio_intent.components.graph_context import (
    find_duckling_dimensions,
    find_training_language,
    is_cached,
    translate_errors,
)
from rasa_audio_intent.components.messages import (
    get_clip_analysis,
    get_dialogue_context,
    get_transcript,
    write_audio_prediction,
    write_intent,
)
from rasa_audio_intent.components.shell import enable_shell_recordings
from rasa_audio_intent.components.speech import report_bank_synthesizer
from rasa_audio_intent.components.training_data import build_vocabulary
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.vocabulary import Vocabulary


@DefaultV1Recipe.register([DefaultV1Recipe.ComponentType.INTENT_CLASSIFIER], is_trainable=True)
class AudioIntentClassifier(GraphComponent, IntentClassifier):
    """docs/options.md lists its options."""

    has_audio_options = True

    def __init__(
        self,
        config: dict[str, Any],
        model_storage: ModelStorage,
        resource: Resource,
        *,
        training_language: str | None = None,
        predictor: IntentPredictor | None = None,
    ) -> None:
        self._config = config
        self._model_storage = model_storage
        self._resource = resource
        self._training_language = training_language
        self._predictor = predictor
        self.vocabulary = predictor.bank.vocabulary if predictor else Vocabulary()
        self._answer_resolver = AnswerResolver(self.vocabulary)

    @classmethod
    def create(
        cls,
        config: dict[str, Any],
        model_storage: ModelStorage,
        resource: Resource,
        execution_context: ExecutionContext,
    ) -> "AudioIntentClassifier":
        return cls(config, model_storage, resource, training_language=find_training_language())

    @classmethod
    @translate_errors()
    def load(
        cls,
        config: dict[str, Any],
        model_storage: ModelStorage,
        resource: Resource,
        execution_context: ExecutionContext,
        **kwargs: Any,
    ) -> "AudioIntentClassifier":
        if execution_context.is_finetuning:
            return cls.create(config, model_storage, resource, execution_context)
        with model_storage.read_from(resource) as directory:
            predictor = IntentPredictor(ExampleBank.load(directory))
        report_bank_synthesizer(execution_context.model_id, predictor.bank)
        predictor.warm_up()
        enable_shell_recordings()
        return cls(config, model_storage, resource, predictor=predictor)

    @classmethod
    @translate_errors()
    def fingerprint_addon(cls, config: dict[str, Any]) -> str:
        if is_cached(config):
            return ""
        options = Options.from_config(config, find_training_language())
        return compute_fingerprint(
            FORMAT_VERSION, options.language, find_duckling_dimensions(), get_training_inputs(options)
        )

    @translate_errors()
    def train(self, training_data: TrainingData) -> Resource:
        options = Options.from_config(self._config, self._training_language)
        vocabulary = build_vocabulary(training_data, options.language_code)
        bank = build_bank(vocabulary.examples, options, vocabulary)
        with self._model_storage.write_to(self._resource) as directory:
            bank.save(directory)
        return self._resource

    def process(self, messages: list[Message]) -> list[Message]:
        if predictor := self._predictor:
            for message in messages:
                if analysis := get_clip_analysis(message):
                    context = get_dialogue_context(message)
                    prediction = predictor.predict_audio(analysis, context)
                    transcript = get_transcript(message) or prediction.transcript or Transcript()
                    entities = message.get("entities") or []
                    answer = self._answer_resolver.resolve_answer(prediction, transcript, entities, context)
                    write_audio_prediction(message, answer, transcript)
                    # Rasa's graph keeps the message in a reference cycle, and a token tree can exceed 100 MB.
                    analysis.clear_results()
                elif message.get("intent") is None:
                    write_intent(message, predictor.predict_text(message.get("text") or ""))
        return messages
