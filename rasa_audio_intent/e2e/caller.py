"""A caller that performs the input steps of a test case on an in-process transport."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any

import numpy as np

from rasa_audio_intent.calls.events import AudioFrame, DtmfDigit, InputEvent, TextInput
from rasa_audio_intent.calls.session import CallSession
from rasa_audio_intent.e2e.caller_audio import FRAME_SECONDS, SimulatedChannel
from rasa_audio_intent.e2e.cases import KEYS, SILENCE, InputStep

_REACTION_SECONDS = 0.3
_KEY_INTERVAL_SECONDS = 0.2
# The VAD detects a short word only after the word has ended.
_MIN_TRAILING_SECONDS = 0.2


class InProcessTransport:
    """Discards reply audio, and records the status events."""

    def __init__(self) -> None:
        self.input_queue: asyncio.Queue[InputEvent] = asyncio.Queue()
        self.sent_events: list[dict[str, Any]] = []

    def is_connected(self) -> bool:
        return True

    async def receive_events(self) -> AsyncGenerator[InputEvent, None]:
        while True:
            yield await self.input_queue.get()

    def play_audio(self, samples: np.ndarray) -> None:
        pass

    def clear_audio(self) -> None:
        pass

    async def wait_for_playback(self) -> None:
        pass

    def send_event(self, event_type: str, **fields: Any) -> None:
        self.sent_events.append({"type": event_type, **fields})


class SimulatedCaller:
    def __init__(
        self,
        session: CallSession,
        transport: InProcessTransport,
        channel: SimulatedChannel,
        utterances: Mapping[InputStep, np.ndarray],
    ) -> None:
        self._session, self._transport, self._channel, self._utterances = session, transport, channel, utterances

    async def perform_step(self, step: InputStep | None) -> None:
        """Send the input of `step`, and then silence until the bot has responded to it."""
        if step and step.type == SILENCE:
            await self._stream_silence(float(step.value))
        elif step:
            await self._stream_silence(_REACTION_SECONDS)
            await self._send_input(step)
        await self._stream_silence(_MIN_TRAILING_SECONDS)
        while not (self._session.is_idle or self._session.end_reason.done()):
            await self._stream_silence(FRAME_SECONDS)

    async def _send_input(self, step: InputStep) -> None:
        if step.is_spoken:
            await self._stream_frames(self._channel.encode_speech(self._utterances[step]))
        elif step.type == KEYS:
            for digit in step.value:
                self._transport.input_queue.put_nowait(DtmfDigit(digit))
                await self._stream_silence(_KEY_INTERVAL_SECONDS)
        else:
            self._transport.input_queue.put_nowait(TextInput(step.value))

    async def _stream_silence(self, seconds: float) -> None:
        await self._stream_frames(self._channel.encode_silence(seconds))

    async def _stream_frames(self, frames: Iterable[AudioFrame]) -> None:
        for frame in frames:
            self._transport.input_queue.put_nowait(frame)
            await asyncio.sleep(FRAME_SECONDS)
