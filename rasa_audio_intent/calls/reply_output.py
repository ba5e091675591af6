"""Delivers the bot's responses and the channel's own notices to the caller, as events and as speech."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from rasa_audio_intent.calls.backend import DialogueBackend, Reply
from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.ending import CallEnd, TransferError, read_end_request
from rasa_audio_intent.calls.notices import get_call_phrases
from rasa_audio_intent.calls.playback import HOLDING_REPEAT_FACTOR, PlaybackQueue
from rasa_audio_intent.calls.response_options import ResponseOptions
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.silence_timer import SilenceTimer
from rasa_audio_intent.calls.transport import CallInfo, Transport

logger = logging.getLogger(__name__)

_MAX_TYPED_TEXTS = 100


class ReplyOutput:
    def __init__(
        self,
        settings: CallSettings,
        transport: Transport,
        backend: DialogueBackend,
        call_info: CallInfo,
        playback: PlaybackQueue,
        silence_timer: SilenceTimer,
    ) -> None:
        self._settings, self._transport, self._backend, self._call_info = settings, transport, backend, call_info
        self._playback, self._silence_timer = playback, silence_timer
        self._phrases = get_call_phrases(settings, backend.get_language_code())
        if call_info.is_synthesis_enabled:
            holding_phrases = [backend.to_sentences({"text": phrase}) for phrase in self._phrases.holding]
            playback.set_holding_phrases(holding_phrases, settings.holding_delay_seconds)
        self._latest_responses: list[list[Reply]] = []  # those of the last turn that had any
        self._is_turn_open = False
        self._is_closed = False
        self.typed_texts: deque[str] = deque(maxlen=_MAX_TYPED_TEXTS)
        self.end_request: CallEnd | None = None  # the hang-up or transfer that follows the queued responses

    @property
    def has_response(self) -> bool:
        return bool(self._latest_responses)

    def send_response(self, replies: list[Reply]) -> None:
        """Deliver the parts of one response, and apply the keys of its custom payload."""
        if self._is_closed:
            return
        options = self._play_response(replies)
        if any(reply.get("text") or reply.get("buttons") for reply in replies):
            if not self._is_turn_open:
                self._latest_responses, self._is_turn_open = [], True
            self._latest_responses.append(replies)
        try:
            end_request = read_end_request(options)
        except TransferError as error:
            logger.error(f"Call {self._call_info.sender_id!r} is not transferred. {error}")
            self.send_apology()
            return
        # A closing response with `hang_up` may follow the one with `transfer`.
        if end_request and (end_request.destination or not self.end_request):
            self.end_request = end_request

    def finish_turn(self) -> None:
        self._is_turn_open = False

    def repeat_responses(self) -> None:
        for replies in self._latest_responses:
            self._play_response(replies, repeated=True)

    def send_apology(self) -> None:
        self._send_notice("apology", self._phrases.apology)

    def confirm_hold_on(self) -> None:
        timeouts = self._settings.hold_on_timeout_seconds, self._settings.silence_timeout_seconds
        self._silence_timer.next_answer_timeout_seconds = max(timeouts)
        self._send_notice("hold_on", self._phrases.hold_on)

    def interrupt_responses(self, kept_indices: range) -> dict[str, Any]:
        """Discard the queued responses, except `kept_indices`. Return metadata about the reply that was cut, if any."""
        position = self._playback.cancel_playback(kept_indices=kept_indices)
        is_reply = position and position.text not in self._phrases.list_synthesized_phrases()
        return position.to_metadata() if position and is_reply else {}

    @contextmanager
    def fill_silence(self) -> Iterator[None]:
        """Speak a holding phrase whenever the line has been silent for too long within the block."""
        task = asyncio.create_task(self._send_holding_phrases())
        try:
            yield
        finally:
            task.cancel()

    def close(self) -> None:
        self._is_closed = True
        self._playback.cancel_playback(is_forced=True)

    async def _send_holding_phrases(self) -> None:
        delay_seconds = self._settings.holding_delay_seconds
        for phrase in cycle(self._phrases.holding):
            await asyncio.sleep(delay_seconds)
            while self._playback.get_position() or get_time() < self._playback.playback_end_time + delay_seconds:
                await asyncio.sleep(0.05)
            self._send_notice("holding", phrase)
            delay_seconds = HOLDING_REPEAT_FACTOR * self._settings.holding_delay_seconds

    def _play_response(self, replies: list[Reply], **event_fields: Any) -> ResponseOptions:
        options = ResponseOptions.from_replies(replies)
        for reply in replies:
            self._transport.send_event("reply", **reply, **event_fields)
        text = "\n\n".join(reply["text"] for reply in replies if reply.get("text"))
        buttons = [button for reply in replies for button in reply.get("buttons") or ()]
        self._enqueue_speech({"text": text, "buttons": buttons}, options.allow_interruptions)
        if options.silence_timeout_seconds:
            self._silence_timer.next_answer_timeout_seconds = options.silence_timeout_seconds
        return options

    def _send_notice(self, kind: str, text: str) -> None:
        if text and not self._is_closed:
            self._transport.send_event("notice", kind=kind, text=text)
            self._enqueue_speech({"text": text}, is_interruptible=True)

    def _enqueue_speech(self, reply: Reply, is_interruptible: bool) -> None:
        if self._call_info.is_synthesis_enabled and (sentences := self._backend.to_sentences(reply, self.typed_texts)):
            self._playback.enqueue_response(reply["text"], sentences, is_interruptible)
