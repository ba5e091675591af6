"""Connects a call session to a Rasa agent."""

import asyncio
import concurrent.futures
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from rasa.core.agent import Agent
from rasa.core.channels.channel import UserMessage
from rasa.core.processor import MessageProcessor
from rasa.shared.core.trackers import DialogueStateTracker

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.calls.backend import AudioParse, Parse, Reply
from rasa_audio_intent.calls.repair import RepairRequest, list_bot_repairs
from rasa_audio_intent.calls.transport import CallInfo
from rasa_audio_intent.channels.output_channel import CallOutputChannel, ResponseHandler
from rasa_audio_intent.components.agent import get_message_text, get_processor, has_speech, parse_clip, parse_text
from rasa_audio_intent.components.dialogue import build_dialogue_context, fetch_dialogue_context
from rasa_audio_intent.components.graph_context import get_options, get_vocabulary
from rasa_audio_intent.components.keypad import KeypadParser, is_entry_withheld
from rasa_audio_intent.components.speech import get_reply_speaker
from rasa_audio_intent.components.turn_runner import run_dialogue_turn
from rasa_audio_intent.runtime.inference_pool import INFERENCE_POOL, Priority
from rasa_audio_intent.runtime.memory import freeze_live_objects
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.values.base import ValueFormat

_LOCK_POLL_SECONDS = 0.05


class ModelState:
    """What calls derive from one loaded model."""

    def __init__(self, processor: MessageProcessor) -> None:
        # Rasa's own `model_id` is the same for an edited copy of a model archive.
        self.model_id = uuid.uuid4().hex
        vocabulary = get_vocabulary(processor)
        self.keypad_parser = KeypadParser(vocabulary)
        self.bot_repairs = list_bot_repairs(processor.domain.intents, vocabulary.examples)
        freeze_live_objects()


_MODEL_STATES: WeakKeyDictionary[MessageProcessor, ModelState] = WeakKeyDictionary()


@dataclass(frozen=True)
class RasaBackend:
    """The `DialogueBackend` of one call. It calls `get_agent` on every use, because a new model replaces the agent."""

    get_agent: Callable[[], Agent]
    call_info: CallInfo
    voice: str | None = None  # None selects the model's first voice
    on_reminder_response: ResponseHandler | None = None  # a reminder uses the output channel of an earlier turn

    def get_model_id(self) -> str:
        return self._get_model_state().model_id

    def get_intent_names(self) -> Collection[str]:
        return self._get_processor().domain.intents

    def get_language_code(self) -> str:
        return get_language_code(self._get_processor())

    def get_bot_repairs(self) -> Collection[RepairRequest]:
        return self._get_model_state().bot_repairs

    def get_keypad_formats(self, context: DialogueContext) -> Sequence[ValueFormat]:
        return self._get_model_state().keypad_parser.get_formats(context)

    async def get_dialogue_context(self) -> DialogueContext:
        return await fetch_dialogue_context(self._get_processor(), self.call_info.sender_id)

    def submit_audio(self, clip: AudioClip, context: DialogueContext) -> asyncio.Future[AudioParse]:
        return INFERENCE_POOL.submit_job(Priority.EARLY, _parse_clip_with_latency, self._get_processor(), clip, context)

    async def parse_text(self, text: str) -> Parse:
        return await INFERENCE_POOL.submit_job(Priority.TURN, parse_text, self._get_processor(), text)

    async def parse_keys(self, digits: str, context: DialogueContext, is_complete: bool) -> Parse:
        parser = self._get_model_state().keypad_parser
        return await INFERENCE_POOL.submit_job(
            Priority.TURN, parser.parse_entry, self._get_processor(), digits, context, is_complete
        )

    async def handle_message(
        self,
        parse: Parse,
        metadata: dict[str, Any],
        on_response: Callable[[list[Reply]], None],
        on_action_error: Callable[[], None],
    ) -> DialogueContext:
        agent, is_turn_running = self.get_agent(), True
        # Loading the tracker again would block the event loop for longer with each turn of the conversation.
        saved_trackers: list[DialogueStateTracker] = []

        async def route_response(recipient_id: str, replies: list[Reply]) -> None:
            if is_turn_running:
                on_response(replies)
            elif self.on_reminder_response:
                await self.on_reminder_response(recipient_id, replies)

        message = UserMessage(
            get_message_text(parse),
            output_channel=CallOutputChannel(self.call_info.channel_name, route_response),
            sender_id=self.call_info.sender_id,
            parse_data=parse,
            input_channel=self.call_info.channel_name,
            metadata={**self.call_info.metadata, **metadata},
        )
        try:
            await run_dialogue_turn(
                agent,
                message,
                is_text_withheld=is_entry_withheld(parse),
                on_action_error=on_action_error,
                on_tracker_saved=saved_trackers.append,
            )
        finally:
            is_turn_running = False
        return build_dialogue_context(saved_trackers[-1], agent.domain) if saved_trackers else EMPTY_CONTEXT

    async def wait_for_conversation(self) -> None:
        # The lock is only read. Rasa updates it without a transaction, so taking a ticket while another server
        # releases its own can restore that one, which then blocks the conversation for the lock's lifetime of 60 s.
        lock_store = self.get_agent().lock_store
        while lock := lock_store.get_lock(self.call_info.sender_id):
            if all(ticket.has_expired() for ticket in lock.tickets):
                return
            await asyncio.sleep(_LOCK_POLL_SECONDS)

    def to_sentences(self, reply: Reply, typed_texts: Collection[str] = ()) -> list[str]:
        return get_reply_speaker(self._get_processor(), self.voice).to_sentences(reply, typed_texts)

    def submit_synthesis(self, sentence: str) -> concurrent.futures.Future[np.ndarray]:
        return get_reply_speaker(self._get_processor(), self.voice).submit_synthesis(sentence)

    def _get_processor(self) -> MessageProcessor:
        return get_processor(self.get_agent())

    def _get_model_state(self) -> ModelState:
        return load_model_state(self._get_processor())


def load_model_state(processor: MessageProcessor) -> ModelState:
    return _MODEL_STATES.get(processor) or _MODEL_STATES.setdefault(processor, ModelState(processor))


def get_language_code(processor: MessageProcessor) -> str:
    return get_options(processor.model_metadata.predict_schema, processor.model_metadata.language).language_code


def _parse_clip_with_latency(processor: MessageProcessor, clip: AudioClip, context: DialogueContext) -> AudioParse:
    start_time = time.perf_counter()
    parse = parse_clip(processor, clip, context)
    return AudioParse(parse, has_speech(parse), 1000 * (time.perf_counter() - start_time))
