"""Takes a call's turns from its queue, in order, and passes each to the bot."""

import asyncio
import base64
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from async_timeout import timeout

from rasa_audio_intent.calls.backend import DialogueBackend, Parse
from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.events import CALL_ENDED, CallEvent, DtmfDigit, TextInput
from rasa_audio_intent.calls.keypad import KeypadEntry
from rasa_audio_intent.calls.observer import ObserverGroup, TurnOutcome, TurnRecord, TurnSource
from rasa_audio_intent.calls.playback import PlaybackQueue
from rasa_audio_intent.calls.repair import RepairRequest
from rasa_audio_intent.calls.reply_output import ReplyOutput
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.silence_timer import SilenceTimer
from rasa_audio_intent.calls.speech_input import PendingParse, SpeechInput
from rasa_audio_intent.calls.transport import CallInfo, Transport
from rasa_audio_intent.calls.turn_parser import ParsedTurn, TurnParser
from rasa_audio_intent.calls.turn_queue import QueuedTurn, TurnQueue
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.parses import get_accepted_slot

logger = logging.getLogger(__name__)

KEYPAD_ENTRY = "keypad_entry"  # the reason for ignoring speech between the keys of an entry
_SOURCES = {PendingParse: TurnSource.SPEECH, DtmfDigit: TurnSource.KEYS, TextInput: TurnSource.TEXT}
_REDACTED_PARSE: Parse = {"text": "", "intent": {"name": None, "confidence": 0.0}, "intent_ranking": [], "entities": []}


@dataclass
class TurnProcessor:
    settings: CallSettings
    transport: Transport
    backend: DialogueBackend
    call_info: CallInfo
    observers: ObserverGroup
    queue: TurnQueue
    speech_input: SpeechInput
    playback: PlaybackQueue
    output: ReplyOutput
    silence_timer: SilenceTimer

    def __post_init__(self) -> None:
        self._parser = TurnParser(self.backend)
        self._is_bot_running = False
        self._finished_entry: tuple[KeypadEntry, float] | None = None  # and the arrival time of its last key

    def resume_playback(self) -> None:
        """Resume playback, unless the caller is speaking or a queued turn is about to interrupt it."""
        if not self.speech_input.is_caller_speaking and (self._is_bot_running or not self.queue):
            self.playback.resume_playback()

    async def process_turn(self, turn: QueuedTurn) -> None:
        """Process `turn`, which has left the queue. A key may take the following keys from the queue."""
        if self._is_redundant_finish_key(turn):
            return
        content = turn.content
        with self._record_turn(turn) as record:
            # After the bot has requested a hang-up or a transfer, it receives only `call_ended`.
            if self.output.end_request and not (isinstance(content, CallEvent) and CALL_ENDED in content.intents):
                record.outcome = TurnOutcome.DISCARDED
                return
            parsed_turn = await self._parse_turn(turn, record)
            self._report_parse(parsed_turn, record)
            if parsed_turn.parse and not parsed_turn.ignore_reason:
                await self._run_turn(turn, parsed_turn.parse, parsed_turn.repair_request, record)
            elif not parsed_turn.parse:
                # A call may continue a conversation that already has an open question.
                await self._update_context()

    async def follow_external_turn(self) -> None:
        try:
            await self.backend.wait_for_conversation()
            await self._update_context()
        except Exception:  # The backend's stores may raise any exception.
            logger.exception(f"The dialogue context of call {self.call_info.sender_id!r} was not updated.")

    async def _parse_turn(self, turn: QueuedTurn, record: TurnRecord) -> ParsedTurn:
        content, context = turn.content, record.context
        if isinstance(content, DtmfDigit):
            return await self._parse_keys(turn, content.digit, record)
        if isinstance(content, CallEvent):
            return self._parser.parse_event(content)
        with _measure_stage(record, "parse"):
            if isinstance(content, TextInput):
                self.output.typed_texts.append(content.text)
                return await self._parser.parse_text(content.text, context)
            assert isinstance(content, PendingParse)
            return await self._parser.parse_speech(content, context, self.playback.get_position)

    async def _parse_keys(self, turn: QueuedTurn, key: str, record: TurnRecord) -> ParsedTurn:
        """Keys are interpreted only now, so those that were typed ahead answer the prompt that they precede."""
        context = record.context
        is_typed_ahead = turn.response_count < self.playback.response_count
        entry = KeypadEntry(context, self.backend.get_keypad_formats(context))
        unheard_position = self.playback.get_position() if is_typed_ahead else None
        if not entry.accepts_key(key):
            return await self._parser.parse_key(key, context, unheard_position)
        # The last response is the prompt, which the caller has no need to hear.
        record.metadata = self._interrupt_bot(range(turn.response_count, self.playback.response_count - 1))
        is_complete = await self._collect_keys(entry, key, turn.arrival_time)
        with _measure_stage(record, "parse"):
            if entry.is_single_key(has_operator_intent="key_0" in self.backend.get_intent_names()):
                parsed_turn = await self._parser.parse_key(entry.digits, context, unheard_position)
                # The prompt has been cut, so the bot must get a turn even if it has no intent for this key.
                if parsed_turn.parse:
                    return parsed_turn
            return ParsedTurn(await self.backend.parse_keys(entry.digits, context, is_complete))

    async def _collect_keys(self, entry: KeypadEntry, first_key: str, arrival_time: float) -> bool:
        """Return False if the entry is too short, or was cut off by a hang-up or by another request."""
        entry.add_key(first_key)
        while not entry.is_finished and (turn := await self._peek_next_input()):
            if isinstance(turn.content, DtmfDigit):
                self.queue.remove_turn(turn)
                self.queue.discount_turn(turn)
                entry.add_key(turn.content.digit)
                arrival_time = turn.arrival_time
            elif not await self._ignore_speech_during_entry(turn):
                return False
        self._finished_entry = None if entry.has_finish_key else (entry, arrival_time)
        return entry.has_required_length

    async def _peek_next_input(self) -> QueuedTurn | None:
        with suppress(asyncio.TimeoutError):
            async with timeout(self.settings.dtmf_timeout_seconds):
                return await self.queue.peek_turn(includes_external=False)
        return None

    async def _ignore_speech_during_entry(self, turn: QueuedTurn) -> bool:
        """Callers read their digits aloud, and some lines pass the tones. Return False if `turn` is a request."""
        if not isinstance(pending := turn.content, PendingParse):
            return False
        parsed_turn = await self._parser.parse_speech(pending, self.speech_input.context, self.playback.get_position)
        if (parse := parsed_turn.parse) and not parsed_turn.ignore_reason:
            is_value = parse["audio"].get("answer") not in (None, "missing")
            if not (is_value or parsed_turn.repair_request or parse["intent"]["name"] == FALLBACK_INTENT):
                return False
            parsed_turn.ignore_reason = KEYPAD_ENTRY
        self.queue.remove_turn(turn)
        with self._record_turn(turn) as record:
            self._report_parse(parsed_turn, record)
        self.resume_playback()
        return True

    def _is_redundant_finish_key(self, turn: QueuedTurn) -> bool:
        """Many callers press # after an entry that has already ended by its length."""
        if not (self._finished_entry and isinstance(turn.content, DtmfDigit)):
            return False
        (entry, last_key_time), self._finished_entry = self._finished_entry, None
        is_in_time = turn.arrival_time - last_key_time <= self.settings.dtmf_timeout_seconds
        return is_in_time and entry.is_finish_key(turn.content.digit)

    async def _run_turn(
        self, turn: QueuedTurn, parse: Parse, repair_request: RepairRequest | None, record: TurnRecord
    ) -> None:
        if record.source is not TurnSource.EVENT:
            # A response that was sent after the input began, such as a slow action's result, has not been heard.
            record.metadata |= self._interrupt_bot(range(turn.response_count, self.playback.response_count))
        if repair_request is RepairRequest.HOLD:
            record.outcome = TurnOutcome.REPAIRED
            self.output.confirm_hold_on()
        elif repair_request is RepairRequest.REPEAT and self.output.has_response:
            record.outcome = TurnOutcome.REPAIRED
            self.output.repeat_responses()
        else:
            await self._run_bot(parse, record)
        intent = None if record.is_sensitive or record.outcome is TurnOutcome.REPAIRED else parse["intent"]["name"]
        accepted_slot = record.next_context and get_accepted_slot(parse, record.context, record.next_context)
        self._send_turn_event("turn_done", record, intent=intent, accepted_slot=accepted_slot)

    async def _run_bot(self, parse: Parse, record: TurnRecord) -> None:
        record.outcome = TurnOutcome.from_parse(parse)
        self._is_bot_running = True
        try:
            self.resume_playback()
            with self.output.fill_silence(), _measure_stage(record, "dialogue"):
                record.next_context = self.speech_input.context = await self.backend.handle_message(
                    parse, record.metadata, self.output.send_response, lambda: self._apologize_once(record)
                )
        finally:
            self._is_bot_running = False

    def _interrupt_bot(self, kept_indices: range) -> dict[str, Any]:
        self.silence_timer.record_answer()
        if metadata := self.output.interrupt_responses(kept_indices):
            self.observers.notify_all(lambda observer: observer.record_barge_in())
        self.resume_playback()
        return metadata

    async def _update_context(self) -> None:
        self.speech_input.context = await self.backend.get_dialogue_context()

    def _report_parse(self, parsed_turn: ParsedTurn, record: TurnRecord) -> None:
        record.parse = parsed_turn.parse
        if parsed_turn.event_fields is None:
            return
        fields = {"parse": _REDACTED_PARSE if record.is_sensitive else parsed_turn.parse, **parsed_turn.event_fields}
        if parsed_turn.repair_request:
            fields["repair"] = parsed_turn.repair_request.value
        if parsed_turn.ignore_reason:
            self._send_turn_event("ignored", record, reason=parsed_turn.ignore_reason, **fields)
        else:
            if self.call_info.is_audio_returned and record.clip and not record.is_sensitive:
                fields["wav"] = base64.b64encode(record.clip.to_bytes()).decode()
            self._send_turn_event("turn", record, **fields)

    def _send_turn_event(self, event_type: str, record: TurnRecord, **fields: Any) -> None:
        self.transport.send_event(event_type, **fields, **({"sensitive": True} if record.is_sensitive else {}))

    def _apologize_once(self, record: TurnRecord) -> None:
        if record.outcome is not TurnOutcome.FAILED:
            record.outcome = TurnOutcome.FAILED
            self.output.send_apology()

    @contextmanager
    def _record_turn(self, turn: QueuedTurn) -> Iterator[TurnRecord]:
        """Report the turn to the observers after the block. An exception fails the turn, but not the call."""
        content, context = turn.content, self.speech_input.context
        source = _SOURCES.get(type(content), TurnSource.EVENT)
        record = TurnRecord(source, context=context, stage_seconds={"queue": get_time() - turn.arrival_time})
        record.is_sensitive = context.is_sensitive and source is not TurnSource.EVENT
        if isinstance(content, PendingParse):
            record.clip = content.clip
            record.is_sensitive |= content.context.is_sensitive
        try:
            yield record
        except Exception as error:  # The backend's stores, actions and policies may raise any exception.
            self._report_error(error, record)
        finally:
            self.observers.notify_all(lambda observer: observer.record_turn(record))

    def _report_error(self, error: Exception, record: TurnRecord) -> None:
        is_expected = isinstance(error, AudioIntentError)
        # The message of another library's exception may quote the answer.
        is_redacted = record.is_sensitive and not is_expected
        logger.error(
            f"A turn of call {self.call_info.sender_id!r} failed. {type(error).__name__ if is_redacted else error}",
            exc_info=not (is_expected or is_redacted),
        )
        self.transport.send_event(
            "error", error=str(error) if is_expected else "The turn failed; see the server's log."
        )
        self._apologize_once(record)


@contextmanager
def _measure_stage(record: TurnRecord, stage: str) -> Iterator[None]:
    start_time = get_time()
    try:
        yield
    finally:
        record.stage_seconds[stage] = get_time() - start_time
