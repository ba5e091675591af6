"""Loads audio encoders. Components that are configured with the same model share one instance."""

from weakref import WeakValueDictionary

from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.encoders.hubert import HUBERT_MODEL_TYPES, HubertEncoder
from rasa_audio_intent.encoders.whisper import WhisperEncoder
from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.model_store import PretrainedModel

_loaded_encoders: "WeakValueDictionary[tuple[object, ...], AudioEncoder]" = WeakValueDictionary()


def load_encoder(options: Options) -> AudioEncoder:
    return load_encoder_from_model(PretrainedModel.from_name(options.encoder, options.cache_dir), options.layer)


def load_encoder_from_model(model: PretrainedModel, layer: int | str | None = None) -> AudioEncoder:
    """The weights are loaded when the first clip is encoded."""
    model_type = model.config.get("model_type")
    if model_type != "whisper" and model_type not in HUBERT_MODEL_TYPES:
        raise ModelError(
            f"{model.name} is a {model_type} model. An encoder must be Whisper, HuBERT, wav2vec2 or WavLM."
        )
    encoder = WhisperEncoder(model, layer) if model_type == "whisper" else HubertEncoder(model, layer)
    return _loaded_encoders.setdefault((encoder.identity, model.directory, model.cache.directory), encoder)
