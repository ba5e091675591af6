"""Connects a loaded Rasa model to the synthesizer of its replies."""

import logging
from weakref import WeakKeyDictionary

from rasa.core.processor import MessageProcessor

from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.components.graph_context import get_options
from rasa_audio_intent.options import Options
from rasa_audio_intent.tts.replies import ReplySpeaker

logger = logging.getLogger(__name__)

_BANK_SYNTHESIZER_BY_MODEL_ID: dict[str | None, str | None] = {}
_SPEAKERS: WeakKeyDictionary[MessageProcessor, dict[str | None, ReplySpeaker]] = WeakKeyDictionary()


def get_reply_speaker(processor: MessageProcessor, voice: str | None = None) -> ReplySpeaker:
    """Return the speaker for the model of `processor`. Without `voice`, it uses the model's first voice."""
    speakers = _SPEAKERS.setdefault(processor, {})
    if voice not in speakers:
        responses = [variant for variants in processor.domain.responses.values() for variant in variants]
        speakers.setdefault(voice, ReplySpeaker(_get_model_options(processor), responses, voice))
    return speakers[voice]


def report_bank_synthesizer(model_id: str | None, bank: ExampleBank) -> None:
    """Log the synthesizer of a bank that has been loaded, and record it for `get_synthesizer_status`."""
    _BANK_SYNTHESIZER_BY_MODEL_ID[model_id] = bank.synthesizer
    logger.log(logging.WARNING if bank.is_fallback_speech else logging.INFO, bank.describe_synthesizer())


def get_synthesizer_status(processor: MessageProcessor) -> dict[str, str | None]:
    """Return the configured synthesizer, the one that made the bank (None if unknown), and the one for replies now."""
    configured = _get_model_options(processor).synthesizer
    active_synthesizers = {speaker.active_synthesizer for speaker in list(_SPEAKERS.get(processor, {}).values())}
    return {
        "configured": configured,
        "trained_with": _BANK_SYNTHESIZER_BY_MODEL_ID.get(processor.model_metadata.model_id),
        "replies": "piper" if "piper" in active_synthesizers else configured,
    }


def _get_model_options(processor: MessageProcessor) -> Options:
    return get_options(processor.model_metadata.predict_schema, processor.model_metadata.language)
