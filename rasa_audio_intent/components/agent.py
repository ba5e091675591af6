"""Passes a clip to a Rasa agent. The clip is parsed first, and only the parse is stored in the tracker."""

import asyncio
from dataclasses import dataclass
from typing import Any

from rasa.core.agent import Agent
from rasa.core.channels.channel import OutputChannel, UserMessage
from rasa.core.processor import MessageProcessor

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.answers import WITHHELD_TEXT
from rasa_audio_intent.classification.prediction import NO_SPEECH_REASONS
from rasa_audio_intent.components.dialogue import fetch_dialogue_context
from rasa_audio_intent.components.messages import CONTEXT_KEY
from rasa_audio_intent.components.turn_runner import run_dialogue_turn
from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.inference_pool import INFERENCE_POOL, Priority
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext

Parse = dict[str, Any]


@dataclass(frozen=True)
class AudioTurn:
    parse: Parse  # Rasa's parse, plus `audio`
    replies: list[dict[str, Any]]  # in the REST channel's format; empty if they were sent to an output channel
    context: DialogueContext = EMPTY_CONTEXT  # in which the clip was parsed


async def handle_audio(
    agent: Agent,
    clip: AudioClip,
    sender_id: str,
    output_channel: OutputChannel | None = None,
    input_channel: str = "audio",
    metadata: dict[str, Any] | None = None,
) -> AudioTurn:
    """Process `clip` as one turn of the conversation `sender_id`. A clip with no speech starts no turn.

    In a connector, `agent` is `request.app.ctx.agent`. Fetch it for each turn, because loading a model replaces it.
    """
    processor = get_processor(agent)
    context = await fetch_dialogue_context(processor, sender_id)
    parse = await INFERENCE_POOL.submit_job(Priority.UPLOAD, parse_clip, processor, clip, context)
    if not has_speech(parse):
        return AudioTurn(parse, [], context)
    message = UserMessage(get_message_text(parse), output_channel, sender_id, parse, input_channel, metadata=metadata)
    return AudioTurn(parse, await run_dialogue_turn(agent, message), context)


async def parse_audio(agent: Agent, clip: AudioClip, sender_id: str | None = None) -> Parse:
    """Parse `clip` without blocking the event loop and without modifying any tracker.

    With `sender_id`, the clip is decoded as an answer to the last question of that conversation.
    """
    processor = get_processor(agent)
    context = await fetch_dialogue_context(processor, sender_id) if sender_id else EMPTY_CONTEXT
    return await INFERENCE_POOL.submit_job(Priority.UPLOAD, parse_clip, processor, clip, context)


def parse_clip(processor: MessageProcessor, clip: AudioClip, context: DialogueContext = EMPTY_CONTEXT) -> Parse:
    """Parse `clip` in the calling thread, which must not be running an event loop."""
    if processor.http_interpreter:
        raise ModelError(
            "endpoints.yml sends messages to an `nlu:` server, which can't parse audio. Remove that entry."
        )
    parse: Parse = asyncio.run(processor.parse_message(UserMessage("", metadata={"audio": clip, CONTEXT_KEY: context})))
    if "audio" not in parse:
        raise ModelError(
            "This model can't classify audio. "
            "Add rasa_audio_intent.AudioIntentClassifier to its pipeline and run `rasa train`."
        )
    return parse


def parse_text(processor: MessageProcessor, text: str) -> Parse:
    """Parse `text` in the calling thread, which must not be running an event loop."""
    return asyncio.run(processor.parse_message(UserMessage(text)))


def get_processor(agent: Agent | None) -> MessageProcessor:
    if agent is None or agent.processor is None:
        raise ModelError("The server has no model. Run `rasa train`, then restart the server.")
    return agent.processor


def has_speech(parse: Parse) -> bool:
    return parse["audio"]["rejection"] not in NO_SPEECH_REASONS


def get_message_text(parse: Parse) -> str | None:
    """Return None if the answer to a `from_text` slot is withheld, because Rasa fills such a slot with any text."""
    return None if WITHHELD_TEXT in parse.get("audio", {}).get("withheld", ()) else parse["text"]
