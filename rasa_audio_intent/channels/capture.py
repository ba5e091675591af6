"""Connects a channel's turns to its `capture_directory`."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from sanic import Blueprint, Sanic

from rasa_audio_intent.calls.observer import CallObserver, TurnOutcome, TurnRecord
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.capture.recorder import TurnRecorder
from rasa_audio_intent.capture.store import CaptureStore
from rasa_audio_intent.capture.turn import SpokenTurn


class ChannelCapture:
    """Does nothing unless `settings.capture_directory` is set."""

    def __init__(self, settings: CallSettings, channel_name: str) -> None:
        self._channel_name = channel_name
        self._recorder: TurnRecorder | None = None
        self._expiry_task: asyncio.Task[None] | None = None
        if settings.capture_directory:
            directory = Path(settings.capture_directory).expanduser().resolve()
            self._recorder = TurnRecorder(CaptureStore(directory), settings.capture_days)

    def register_listeners(self, blueprint: Blueprint) -> None:
        if not (recorder := self._recorder):
            return

        @blueprint.listener("before_server_start")
        async def start_capture(app: Sanic, _: object) -> None:
            app.ctx.capture_stores = list(dict.fromkeys([*get_capture_stores(app), recorder.store]))
            self._expiry_task = asyncio.create_task(recorder.run_expiry_loop(self._channel_name))

        @blueprint.listener("after_server_stop")
        async def stop_capture(*_: object) -> None:
            if self._expiry_task:
                self._expiry_task.cancel()
            await recorder.flush_turns()

    @property
    def is_enabled(self) -> bool:
        return self._recorder is not None

    def create_observers(self, sender_id: str) -> list[CallObserver]:
        return [_CaptureObserver(self._recorder, sender_id, self._channel_name)] if self._recorder else []


def get_capture_stores(app: Sanic) -> list[CaptureStore]:
    """Return the stores of all the server's channels."""
    return getattr(app.ctx, "capture_stores", [])


@dataclass(frozen=True)
class _CaptureObserver(CallObserver):
    recorder: TurnRecorder
    sender_id: str
    channel_name: str

    def record_turn(self, turn: TurnRecord) -> None:
        if turn.clip and turn.parse and "audio" in turn.parse and not turn.is_sensitive:
            self.recorder.record_turn(
                SpokenTurn(
                    self.sender_id,
                    self.channel_name,
                    turn.clip,
                    turn.context,
                    turn.parse,
                    turn.next_context,
                    is_repair=turn.outcome is TurnOutcome.REPAIRED,
                )
            )
