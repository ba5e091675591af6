"""The optional first graph component, which denoises a clip before the other components process it."""

import shutil
from dataclasses import asdict, replace
from typing import Any

from pydantic import StrictFloat, StrictInt, StrictStr
from pydantic.dataclasses import dataclass
from rasa.engine.graph import ExecutionContext, GraphComponent
from rasa.engine.recipes.default_recipe import DefaultV1Recipe
from rasa.engine.storage.resource import Resource
from rasa.engine.storage.storage import ModelStorage
from rasa.shared.nlu.training_data.message import Message
from rasa.shared.nlu.training_data.training_data import TrainingData

from rasa_audio_intent.audio.denoiser import DEFAULT_MIX_BACK, MODEL_FILE, Denoiser
from rasa_audio_intent.components.graph_context import is_cached, translate_errors
from rasa_audio_intent.components.messages import get_clip_analysis
from rasa_audio_intent.options import build_config


@dataclass(frozen=True)
class DenoiserOptions:
    """The options of `AudioDenoiser`. docs/denoiser.md describes them."""

    model: StrictStr | None = None  # the output directory of `train-denoiser`; None selects the bundled weights
    mix_back: StrictFloat | StrictInt = DEFAULT_MIX_BACK  # from 0 to 1


@DefaultV1Recipe.register([DefaultV1Recipe.ComponentType.INTENT_CLASSIFIER], is_trainable=True)
class AudioDenoiser(GraphComponent):
    """`train` copies the weights into the Rasa model, so a server needs no other file."""

    def __init__(self, denoiser: Denoiser, model_storage: ModelStorage, resource: Resource) -> None:
        self._denoiser = denoiser
        self._model_storage = model_storage
        self._resource = resource

    @staticmethod
    def get_default_config() -> dict[str, Any]:
        return asdict(DenoiserOptions())

    @classmethod
    def create(
        cls,
        config: dict[str, Any],
        model_storage: ModelStorage,
        resource: Resource,
        execution_context: ExecutionContext,
    ) -> "AudioDenoiser":
        return cls(_load_configured_denoiser(config), model_storage, resource)

    @classmethod
    @translate_errors()
    def load(
        cls,
        config: dict[str, Any],
        model_storage: ModelStorage,
        resource: Resource,
        execution_context: ExecutionContext,
        **kwargs: Any,
    ) -> "AudioDenoiser":
        if execution_context.is_finetuning:
            return cls.create(config, model_storage, resource, execution_context)
        with model_storage.read_from(resource) as directory:
            return cls(Denoiser(directory, _build_denoiser_options(config).mix_back), model_storage, resource)

    @classmethod
    @translate_errors()
    def fingerprint_addon(cls, config: dict[str, Any]) -> str:
        if is_cached(config):
            return ""
        return _load_configured_denoiser(config).identity

    def train(self, training_data: TrainingData) -> Resource:
        with self._model_storage.write_to(self._resource) as directory:
            shutil.copyfile(self._denoiser.model_path, directory / MODEL_FILE)
        return self._resource

    def process(self, messages: list[Message]) -> list[Message]:
        for analysis in filter(None, map(get_clip_analysis, messages)):
            analysis.replace_clip(replace(analysis.clip, samples=self._denoiser.enhance_audio(analysis.clip.samples)))
        return messages


def _build_denoiser_options(config: dict[str, Any]) -> DenoiserOptions:
    return build_config(DenoiserOptions, config, "AudioDenoiser")


def _load_configured_denoiser(config: dict[str, Any]) -> Denoiser:
    options = _build_denoiser_options(config)
    return Denoiser(options.model, options.mix_back)
