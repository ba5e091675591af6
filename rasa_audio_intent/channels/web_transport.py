"""Calls over AudioInput's WebSocket. docs/calls.md describes the protocol."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from async_timeout import timeout
from pydantic import StrictBool, StrictInt, StrictStr, validator

from rasa_audio_intent.audio.decoding import MAX_SAMPLE_RATE_HZ, MIN_SAMPLE_RATE_HZ, SAMPLE_RATE_HZ
from rasa_audio_intent.audio.pcm import from_pcm_bytes, to_pcm_bytes
from rasa_audio_intent.calls.events import AudioFrame, InputEvent, ModeChange, PushToTalk, TextInput
from rasa_audio_intent.calls.manager import CallRefusedError
from rasa_audio_intent.calls.transport import HANDSHAKE_TIMEOUT_SECONDS, CallInfo, ProtocolError, parse_dtmf_digit
from rasa_audio_intent.channels.auth import Authenticator
from rasa_audio_intent.channels.call_runner import RasaCallRunner
from rasa_audio_intent.channels.message_model import MessageModel
from rasa_audio_intent.channels.resumption import CallOwnership
from rasa_audio_intent.channels.websocket import NORMAL_CLOSURE, POLICY_VIOLATION, TRY_AGAIN_LATER, WebSocket
from rasa_audio_intent.errors import AudioIntentError

CHANNEL_NAME = "audio"
MAX_TEXT_CHARACTERS = 1000
_OUTPUT_FRAME_BYTES = 32_000


def _check_sample_rate(sample_rate: int) -> int:
    if not MIN_SAMPLE_RATE_HZ <= sample_rate <= MAX_SAMPLE_RATE_HZ:
        raise ValueError(f"must be from {MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ}")
    return sample_rate


class _StartMessage(MessageModel):
    token: StrictStr = ""
    sample_rate: StrictInt = SAMPLE_RATE_HZ
    sender: StrictStr = ""
    speak: StrictBool = True
    resumable: StrictBool = False
    return_audio: StrictBool = False

    _validate_sample_rate = validator("sample_rate", allow_reuse=True)(_check_sample_rate)


class _HoldMessage(MessageModel):
    sample_rate: StrictInt | None = None  # defaults to that of the start message

    _validate_sample_rate = validator("sample_rate", allow_reuse=True)(_check_sample_rate)


class _ModeMessage(MessageModel):
    hands_free: StrictBool = True


class _KeyMessage(MessageModel):
    key: Any = None  # `parse_dtmf_digit` validates it, for every transport


class _TextMessage(MessageModel):
    text: StrictStr = ""

    @validator("text", always=True)
    def _normalize_text(cls, text: str) -> str:
        # JSON can encode an unpaired surrogate, which no tracker store can write.
        text = text.encode(errors="replace").decode().strip()
        if not 0 < len(text) <= MAX_TEXT_CHARACTERS:
            raise ValueError(f"must have from 1 to {MAX_TEXT_CHARACTERS} characters")
        return text


async def handle_web_call(socket: WebSocket, authenticator: Authenticator, call_runner: RasaCallRunner) -> int:
    """Authenticate the client and run its call. Return the WebSocket close code."""
    try:
        start_message = await _receive_start_message(socket)
        is_authenticated = authenticator.check_token(start_message.token)
        sender_id = await authenticator.resolve_sender_id(socket.app.ctx.agent, is_authenticated, start_message.sender)
        transport = WebTransport(socket, start_message.sample_rate)
        call_info = CallInfo(
            sender_id,
            CHANNEL_NAME,
            is_synthesis_enabled=start_message.speak,
            is_audio_returned=start_message.return_audio,
        )
        if start_message.resumable:
            call_info = _make_resumable(call_info, transport, call_runner)
        call_end = await call_runner.run_call(transport, call_info)
    except AudioIntentError as error:
        socket.send_message({"type": "error", "error": str(error)})
        return TRY_AGAIN_LATER if isinstance(error, CallRefusedError) else POLICY_VIOLATION
    fields = {"destination": call_end.destination} if call_end.destination else {}
    transport.send_event("ended", reason=call_end.reason, **fields)
    return POLICY_VIOLATION if call_end.reason == "error" else NORMAL_CLOSURE


def _make_resumable(call_info: CallInfo, transport: "WebTransport", call_runner: RasaCallRunner) -> CallInfo:
    # A connection that is refused must not take the call from the previous one.
    call_runner.check_availability()
    ownership = CallOwnership(call_runner.worker.app.ctx.agent.lock_store, call_info.sender_id)
    confirm_end = partial(ownership.release_call, lambda: transport.is_connection_lost and not call_runner.is_draining)
    return replace(call_info, is_resumed=ownership.is_resumed, confirm_end=confirm_end)


class WebTransport:
    def __init__(self, socket: WebSocket, default_sample_rate_hz: int) -> None:
        self._socket = socket
        self._default_sample_rate_hz = default_sample_rate_hz
        self._is_ended = False
        self.is_connection_lost = False  # closed by the client without `stop`

    def is_connected(self) -> bool:
        return self._socket.is_connected()

    async def receive_events(self) -> AsyncGenerator[InputEvent, None]:
        sample_rate_hz = self._default_sample_rate_hz
        while (message := await self._socket.receive_message()) is not None:
            if isinstance(message, bytes):
                if len(message) % 2:
                    raise ProtocolError("An audio message must hold whole 16-bit samples.")
                yield AudioFrame(from_pcm_bytes(message), sample_rate_hz)
                continue
            match message.get("type"):
                case "hold":
                    sample_rate_hz = _HoldMessage.parse_message(message).sample_rate or self._default_sample_rate_hz
                    yield PushToTalk(is_pressed=True)
                case "release":
                    sample_rate_hz = self._default_sample_rate_hz
                    yield PushToTalk(is_pressed=False)
                case "mode":
                    yield ModeChange(_ModeMessage.parse_message(message).hands_free)
                case "key":
                    yield parse_dtmf_digit(_KeyMessage.parse_message(message).key)
                case "text":
                    yield TextInput(_TextMessage.parse_message(message).text)
                case "stop":
                    return
                case _:
                    raise ProtocolError("A message's `type` must be hold, release, mode, key, text or stop.")
        self.is_connection_lost = True

    def play_audio(self, samples: np.ndarray) -> None:
        pcm_bytes = to_pcm_bytes(samples)
        for offset in range(0, len(pcm_bytes), _OUTPUT_FRAME_BYTES):
            self._socket.send_message(pcm_bytes[offset : offset + _OUTPUT_FRAME_BYTES])

    def clear_audio(self) -> None:
        self.send_event("clear")

    async def wait_for_playback(self) -> None:
        """Return at once: the protocol has no playback acknowledgment."""

    def send_event(self, event_type: str, **fields: Any) -> None:
        """`ended` is the last event, although the bot still processes the remaining turns."""
        if not self._is_ended:
            self._socket.send_message({"type": event_type, **fields})
        self._is_ended |= event_type == "ended"


async def _receive_start_message(socket: WebSocket) -> _StartMessage:
    try:
        async with timeout(HANDSHAKE_TIMEOUT_SECONDS):
            message = await socket.receive_message()
    except asyncio.TimeoutError:
        message = None
    if not isinstance(message, dict) or message.get("type") != "start":
        raise ProtocolError(f'Begin with {{"type": "start", "token": "..."}} within {HANDSHAKE_TIMEOUT_SECONDS} s.')
    return _StartMessage.parse_message(message)
