"""Makes a Rasa bot understand speech from its text examples alone."""

from importlib import import_module
from typing import Any

# Imported lazily: Rasa alone takes seconds to import, and most of the package does not need it.
_EXPORT_MODULES = {
    "AudioClip": "audio.clip",
    "AudioError": "errors",
    "AudioLimitError": "errors",
    "AudioIntentError": "errors",
    "AudioIntentClassifier": "components.classifier",
    "AudioTranscriber": "components.transcriber",
    "AudioDenoiser": "components.denoiser",
    "AudioInput": "channels.audio_input",
    "AudioSocketInput": "channels.audiosocket",
    "TwilioStreamInput": "channels.twilio",
    "handle_audio": "components.agent",
    "parse_audio": "components.agent",
}
__all__ = list(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}; it has {', '.join(__all__)}")
    return getattr(import_module(f"{__name__}.{_EXPORT_MODULES[name]}"), name)
