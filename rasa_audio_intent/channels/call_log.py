"""One structured log line for each turn and each call. No line has the caller's words, keys or phone number."""

import time

import structlog

from rasa_audio_intent.calls.observer import CallObserver, TurnRecord, TurnSource

# Rasa configures structlog: JSON, unless stderr is a terminal.
logger = structlog.get_logger(__name__)


class LogObserver(CallObserver):
    def __init__(self, channel_name: str, sender_id: str) -> None:
        self._logger = logger.bind(channel=channel_name, sender_id=sender_id)
        self._start_time = time.monotonic()
        self._turn_count = 0
        self._barge_in_count = 0

    def record_turn(self, turn: TurnRecord) -> None:
        self._turn_count += 1
        # The intent of a key is the key.
        is_intent_logged = turn.source is not TurnSource.KEYS and not turn.is_sensitive
        intent = turn.parse["intent"] if turn.parse and is_intent_logged else {}
        self._logger.info(
            "audio.turn",
            turn=self._turn_count,
            source=turn.source.value,
            outcome=turn.outcome.value,
            sensitive=turn.is_sensitive,
            intent=intent.get("name"),
            confidence=round(intent["confidence"], 3) if intent else None,
            rejection=turn.rejection,
            **{f"{stage}_ms": round(1000 * seconds, 1) for stage, seconds in turn.stage_seconds.items()},
        )

    def record_barge_in(self) -> None:
        self._barge_in_count += 1

    def record_call_end(self, reason: str) -> None:
        self._logger.info(
            "audio.call",
            reason=reason,
            duration_seconds=round(time.monotonic() - self._start_time, 1),
            turns=self._turn_count,
            barge_ins=self._barge_in_count,
        )
