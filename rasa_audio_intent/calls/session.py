"""Runs one call: dispatches input events to the turn queue, enforces timeouts, and ends the call."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import aclosing

import numpy as np

from rasa_audio_intent.calls.backend import DialogueBackend, Reply
from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.echo import EchoDetector
from rasa_audio_intent.calls.events import (
    CALL_ENDED,
    CALL_STARTED,
    CALLER_SILENT,
    AudioFrame,
    CallEvent,
    DtmfDigit,
    InputEvent,
    ModeChange,
    PushToTalk,
    TextInput,
)
from rasa_audio_intent.calls.observer import CallObserver, ObserverGroup
from rasa_audio_intent.calls.playback import PlaybackQueue
from rasa_audio_intent.calls.reply_output import ReplyOutput
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.silence_timer import SilenceTimer
from rasa_audio_intent.calls.speech_input import PendingParse, SpeechInput
from rasa_audio_intent.calls.transport import CallInfo, Transport
from rasa_audio_intent.calls.turn_processor import TurnProcessor
from rasa_audio_intent.calls.turn_queue import ExternalResponse, QueuedTurn, TurnQueue
from rasa_audio_intent.errors import AudioIntentError

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.1


class CallSession:
    def __init__(
        self,
        settings: CallSettings,
        transport: Transport,
        backend: DialogueBackend,
        call_info: CallInfo,
        observers: Iterable[CallObserver] = (),
    ) -> None:
        self._settings, self._transport, self._backend, self.call_info = settings, transport, backend, call_info
        self._observers = ObserverGroup(observers)
        echo_detector = EchoDetector()
        self._playback = PlaybackQueue(transport, echo_detector, self._submit_synthesis)
        self._speech_input = SpeechInput(
            settings.end_silence_ms, echo_detector, backend, self._playback.get_position, call_info.is_real_time
        )
        self._silence_timer = SilenceTimer(settings.silence_timeout_seconds)
        self._output = ReplyOutput(settings, transport, backend, call_info, self._playback, self._silence_timer)
        self._queue = TurnQueue(settings.max_turns_per_minute, self._record_queue_change)
        self._processor = TurnProcessor(
            settings,
            transport,
            backend,
            call_info,
            self._observers,
            self._queue,
            self._speech_input,
            self._playback,
            self._output,
            self._silence_timer,
        )
        self._is_processing_turn = False
        self._onset_response_count: int | None = None  # `response_count` when the open utterance was confirmed
        self._is_hands_free = True  # False in push-to-talk mode, which has no silence timeout
        self.end_reason: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.transfer_destination: str | None = None  # set together with the end reason "transfer"

    @property
    def is_idle(self) -> bool:
        """Whether the session is only waiting for the caller."""
        return not (self._speech_input.is_active or self._playback.is_active or self._queue or self._is_processing_turn)

    async def run(self) -> None:
        """Run the call. After `end_reason` is set, deliver the remaining turns and `call_ended`, then return."""
        self._observers.notify_all(lambda observer: observer.record_call_start())
        # An event without an intent only loads the dialogue context.
        self._queue.add_turn(QueuedTurn(CallEvent(() if self.call_info.is_resumed else (CALL_STARTED,))))
        turn_task = asyncio.create_task(self._process_turns())
        loops = (self._receive_input, self._monitor_timeouts)
        input_tasks = [asyncio.create_task(self._end_call_after(run_loop)) for run_loop in loops]
        try:
            await asyncio.shield(self.end_reason)
            for task in input_tasks:
                task.cancel()
            self._output.close()
            self._enqueue_final_turns()
            # No timeout: canceling an action would lose its turn. Rasa's own timeout bounds each action.
            await turn_task
        finally:
            for task in (turn_task, *input_tasks):
                task.cancel()
            self.end_call("error")
            self._observers.notify_all(lambda observer: observer.record_call_end(self.end_reason.result()))

    def end_call(self, reason: str, transfer_destination: str | None = None) -> None:
        if not self.end_reason.done():
            self.transfer_destination = transfer_destination
            self.end_reason.set_result(reason)

    def send_external_response(self, replies: list[Reply]) -> None:
        """Deliver a response to a turn that was started outside the call, such as a reminder."""
        if not self.end_reason.done():
            self._output.send_response(replies)
            self._queue.add_turn(QueuedTurn(ExternalResponse()))

    async def _end_call_after(self, run_loop: Callable[[], Awaitable[str]]) -> None:
        """End the call with the reason that `run_loop` returns, or with "error" if it raises."""
        try:
            self.end_call(await run_loop())
        except AudioIntentError as error:
            logger.info(f"Call {self.call_info.sender_id!r} is terminated. {error}")
            self._transport.send_event("error", error=str(error))
        except Exception:
            logger.exception(f"Call {self.call_info.sender_id!r} failed.")
        self.end_call("error")

    async def _receive_input(self) -> str:
        async with aclosing(self._transport.receive_events()) as events:
            async for event in events:
                await self._dispatch_event(event)
                await self._queue.wait_for_capacity()
        return "caller"

    async def _dispatch_event(self, event: InputEvent) -> None:
        match event:
            case AudioFrame():
                await self._handle_audio_frame(event)
            case DtmfDigit() | TextInput():
                self._enqueue_utterances(self._speech_input.finalize_paused_utterance())
                self._queue.add_turn(QueuedTurn(event, self._playback.response_count))
            case PushToTalk(is_pressed=True):
                self._enqueue_utterances(self._speech_input.start_push_to_talk())
                self._handle_speech_onset()
            case PushToTalk(is_pressed=False):
                self._enqueue_utterances(self._speech_input.finalize_utterance())
                if not self._is_processing_turn:
                    self._processor.resume_playback()
            case ModeChange(is_hands_free):
                self._is_hands_free = is_hands_free

    async def _handle_audio_frame(self, frame: AudioFrame) -> None:
        speech_input, samples = self._speech_input, frame.samples
        if self._playback.is_input_muted(self._settings.interruptions) and not speech_input.is_push_to_talk_active:
            samples = np.zeros_like(samples)
        was_caller_speaking = speech_input.is_caller_speaking
        pending_parses = await speech_input.process_audio(samples, frame.sample_rate_hz)
        self._enqueue_utterances(pending_parses)
        if speech_input.is_caller_speaking and not was_caller_speaking:
            self._transport.send_event("speech_started")
            self._handle_speech_onset()
        self._silence_timer.add_audio(len(samples) / frame.sample_rate_hz)
        self._check_silence()

    def _handle_speech_onset(self) -> None:
        self._onset_response_count = self._playback.response_count
        if not self._output.end_request:
            self._playback.pause_playback()

    def _enqueue_utterances(self, pending_parses: list[PendingParse]) -> None:
        for pending_parse in pending_parses:
            onset_count, self._onset_response_count = self._onset_response_count, None
            self._queue.add_turn(
                QueuedTurn(pending_parse, self._playback.response_count if onset_count is None else onset_count)
            )
            # During a slow action the utterance waits in the queue, and the holding phrases must go on.
            self._processor.resume_playback()

    async def _monitor_timeouts(self) -> str:
        """Poll for a stopped stream, `silence_timeout_seconds` and `max_call_minutes`. Return the end reason."""
        start_time = get_time()
        while get_time() - start_time < 60 * self._settings.max_call_minutes:
            await asyncio.sleep(_TICK_SECONDS)
            self._enqueue_utterances(await self._speech_input.process_tick(_TICK_SECONDS))
            self._check_silence()
        return "time_limit"

    def _check_silence(self) -> None:
        timer = self._silence_timer
        if not (self.is_idle and self._is_hands_free):
            timer.reset_timer()
        elif timer.is_expired:
            timer.reset_timer()
            timer.silence_count += 1
            if timer.silence_count > self._settings.max_silences:
                self.end_call("silence")
            else:
                self._queue.add_turn(QueuedTurn(CallEvent((CALLER_SILENT,), {"silences": timer.silence_count})))

    def _enqueue_final_turns(self) -> None:
        try:
            self._enqueue_utterances(self._speech_input.finalize_utterance())
        except AudioIntentError as error:
            logger.info(f"The last utterance of call {self.call_info.sender_id!r} is discarded. {error}")
        self._queue.add_turn(QueuedTurn(CallEvent((CALL_ENDED,), {"reason": self.end_reason.result()})))

    async def _process_turns(self) -> None:
        """Return after `call_ended`, which is the last turn."""
        while True:
            turn = await self._queue.peek_turn()
            self._queue.remove_turn(turn)
            self._is_processing_turn = True
            is_last_turn = isinstance(turn.content, CallEvent) and CALL_ENDED in turn.content.intents
            if is_last_turn and self.call_info.confirm_end and not await self.call_info.confirm_end():
                return
            if isinstance(turn.content, ExternalResponse):
                await self._processor.follow_external_turn()
            else:
                await self._processor.process_turn(turn)
            if is_last_turn:
                return
            self._output.finish_turn()
            if (request := self._output.end_request) and not self.end_reason.done():
                await self._playback.drain_queue()
                self.end_call(request.reason, request.destination)
            self._is_processing_turn = False
            self._processor.resume_playback()

    def _submit_synthesis(self, sentence: str) -> Future[np.ndarray]:
        start_time, future = time.perf_counter(), self._backend.submit_synthesis(sentence)

        def record_latency(_: object) -> None:
            if not future.cancelled():
                duration_seconds = time.perf_counter() - start_time
                self._observers.notify_all(lambda observer: observer.record_synthesis(duration_seconds))

        future.add_done_callback(record_latency)
        return future

    def _record_queue_change(self, turn_count_change: int) -> None:
        self._observers.notify_all(lambda observer: observer.record_queue_change(turn_count_change))
