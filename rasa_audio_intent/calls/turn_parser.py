"""Converts a caller's speech, text or keys to the parse that the bot receives, or to a repair request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rasa_audio_intent.calls.backend import DialogueBackend, Parse
from rasa_audio_intent.calls.barge_in import EARLY_AFFIRMATION, get_ignore_reason
from rasa_audio_intent.calls.buttons import select_button_by_key, select_button_by_text
from rasa_audio_intent.calls.events import CallEvent
from rasa_audio_intent.calls.playback import PlaybackPosition
from rasa_audio_intent.calls.repair import RepairRequest, find_repair_request
from rasa_audio_intent.calls.speech_input import PendingParse
from rasa_audio_intent.runtime.inference_pool import INFERENCE_POOL, Priority
from rasa_audio_intent.text.dialogue_context import Button, DialogueContext


@dataclass
class ParsedTurn:
    parse: Parse | None  # None for an event or a key whose intent is not in the domain
    repair_request: RepairRequest | None = None
    ignore_reason: str | None = None
    event_fields: dict[str, Any] | None = field(default_factory=dict)  # None if the client gets no `turn` event


class TurnParser:
    def __init__(self, backend: DialogueBackend) -> None:
        self._backend = backend

    def parse_event(self, event: CallEvent) -> ParsedTurn:
        return ParsedTurn(event.to_parse(self._backend.get_intent_names()), event_fields=None)

    async def parse_text(self, text: str, context: DialogueContext) -> ParsedTurn:
        return await self._apply_context(await self._backend.parse_text(text), context)

    async def parse_key(
        self, key: str, context: DialogueContext, unheard_position: PlaybackPosition | None
    ) -> ParsedTurn:
        """`unheard_position` is the playback position if `key` was pressed before the bot sent its prompt."""
        if not (button := select_button_by_key(key, context.buttons)):
            return self.parse_event(CallEvent.from_dtmf_digit(key))
        parse = await self._parse_button(button)
        # A key that was pressed twice must not confirm a question that the caller has not heard.
        spoken_parse = {**parse, "text": button.title, "audio": {"rejection": None, "nearest": []}}
        is_early = get_ignore_reason(spoken_parse, context, unheard_position) is not None
        return ParsedTurn(parse, ignore_reason=EARLY_AFFIRMATION if is_early else None)

    async def parse_speech(
        self, pending: PendingParse, context: DialogueContext, get_position: Callable[[], PlaybackPosition | None]
    ) -> ParsedTurn:
        future = pending.future
        if (pending.model_id, pending.context) != (self._backend.get_model_id(), context):
            future.cancel()
            future = self._backend.submit_audio(pending.clip, context)
        INFERENCE_POOL.promote_job(future, Priority.TURN)
        result = await future
        if pending.clip.utterance_cache:
            pending.clip.utterance_cache.clear()  # It holds tens of megabytes, and the clip outlives this turn.
        if not result.has_speech:
            turn = ParsedTurn(result.parse, ignore_reason=result.parse["audio"]["rejection"])
        else:
            turn = await self._apply_context(result.parse, context)
            if turn.parse and not (pending.is_push_to_talk or turn.repair_request):
                spoken_parse = {**turn.parse, "text": result.parse["text"]}
                # A reply may have been queued after the utterance began, or have ended during it.
                for position in (pending.onset_position, get_position()):
                    turn.ignore_reason = turn.ignore_reason or get_ignore_reason(spoken_parse, context, position)
        turn.event_fields = {"seconds": pending.clip.seconds, "milliseconds": round(result.latency_ms, 1)}
        return turn

    async def _apply_context(self, parse: Parse, context: DialogueContext) -> ParsedTurn:
        """A button's title takes precedence over a repair request, and both over the classifier's intent."""
        text = parse["text"] or ""
        is_number_expected = bool(context.dtmf or self._backend.get_keypad_formats(context))
        if not text.startswith("/") and (button := select_button_by_text(text, context.buttons, is_number_expected)):
            button_parse = await self._parse_button(button)
            if "audio" in parse:
                button_parse["audio"] = {**parse["audio"], "rejection": None, "withheld": []}
            return ParsedTurn(button_parse)
        request = find_repair_request(text, is_value_expected=bool(context.expected_entities))
        return ParsedTurn(parse, None if request is None or request in self._backend.get_bot_repairs() else request)

    async def _parse_button(self, button: Button) -> Parse:
        return {**await self._backend.parse_text(button.payload), "button": button.title}
