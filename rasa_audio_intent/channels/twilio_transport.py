"""The messages of a Twilio media stream."""

import asyncio
import base64
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import numpy as np
from async_timeout import timeout
from pydantic import Field, StrictStr, validator

from rasa_audio_intent.audio.augmentation import TELEPHONE_RATE_HZ
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ, resample_audio
from rasa_audio_intent.audio.pcm import from_pcm_bytes, to_pcm_bytes
from rasa_audio_intent.calls.events import AudioFrame, InputEvent
from rasa_audio_intent.calls.transport import HANDSHAKE_TIMEOUT_SECONDS, parse_dtmf_digit
from rasa_audio_intent.channels.message_model import MessageModel
from rasa_audio_intent.channels.websocket import WebSocket

_MARK_TIMEOUT_SECONDS = 2
_OUTPUT_FRAME_BYTES = 8000


class _Envelope(MessageModel):
    event: StrictStr


class StreamStart(MessageModel):
    call_sid: StrictStr = Field(alias="callSid")
    stream_sid: StrictStr = Field(alias="streamSid")
    custom_parameters: dict[str, str] = Field(default_factory=dict, alias="customParameters")

    @validator("custom_parameters", pre=True)
    def _keep_printable_strings(cls, parameters: object) -> dict[str, str]:
        items = parameters.items() if isinstance(parameters, dict) else ()
        return {name: value for name, value in items if isinstance(value, str) and (name + value).isprintable()}


class _StartMessage(MessageModel):
    start: StreamStart


class _Media(MessageModel):
    track: Any = None
    payload: bytes | None = None  # mu-law; None for the outbound track, which is the bot's own audio

    @validator("payload", pre=True, always=True)
    def _decode_payload(cls, payload: object, values: dict[str, Any]) -> bytes | None:
        if values["track"] == "outbound":
            return None
        if isinstance(payload, str):
            with suppress(ValueError):
                return base64.b64decode(payload, validate=True)
        raise ValueError("must be a base64 string")


class _MediaMessage(MessageModel):
    media: _Media


class _Dtmf(MessageModel):
    digit: StrictStr


class _DtmfMessage(MessageModel):
    dtmf: _Dtmf


class _Mark(MessageModel):
    name: StrictStr


class _MarkMessage(MessageModel):
    mark: _Mark


async def receive_stream_start(socket: WebSocket) -> StreamStart:
    async with timeout(HANDSHAKE_TIMEOUT_SECONDS):
        message = await socket.receive_message()
        if _Envelope.parse_message(message).event == "connected":
            message = await socket.receive_message()
    return _StartMessage.parse_message(message).start


class TwilioTransport:
    def __init__(self, socket: WebSocket, stream_sid: str) -> None:
        self._socket = socket
        self._stream_sid = stream_sid
        self.is_stopped = False  # by a `stop` message, as opposed to a lost connection
        self._mark_count = 0
        self._last_mark_acknowledged = asyncio.Event()

    def is_connected(self) -> bool:
        return self._socket.is_connected()

    async def receive_events(self) -> AsyncGenerator[InputEvent, None]:
        while (message := await self._socket.receive_message()) is not None:
            # Twilio may add event types, so unknown ones are ignored.
            match _Envelope.parse_message(message).event:
                case "media":
                    if (payload := _MediaMessage.parse_message(message).media.payload) is not None:
                        yield AudioFrame(from_pcm_bytes(payload, "mulaw"), TELEPHONE_RATE_HZ)
                case "dtmf":
                    yield parse_dtmf_digit(_DtmfMessage.parse_message(message).dtmf.digit)
                case "mark" if _MarkMessage.parse_message(message).mark.name == str(self._mark_count):
                    self._last_mark_acknowledged.set()
                case "stop":
                    self.is_stopped = True
                    return

    def play_audio(self, samples: np.ndarray) -> None:
        mulaw_bytes = to_pcm_bytes(resample_audio(samples, SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ), "mulaw")
        for offset in range(0, len(mulaw_bytes), _OUTPUT_FRAME_BYTES):
            payload = base64.b64encode(mulaw_bytes[offset : offset + _OUTPUT_FRAME_BYTES]).decode()
            self._send_message("media", media={"payload": payload})
        # Marks are numbered, because after `clear` Twilio also acknowledges the marks of audio that it never played.
        self._mark_count += 1
        self._last_mark_acknowledged.clear()
        self._send_message("mark", mark={"name": str(self._mark_count)})

    def clear_audio(self) -> None:
        self._send_message("clear")

    async def wait_for_playback(self) -> None:
        with suppress(asyncio.TimeoutError):
            async with timeout(_MARK_TIMEOUT_SECONDS):
                await self._last_mark_acknowledged.wait()

    def send_event(self, event_type: str, **fields: Any) -> None:
        """Do nothing: Media Streams has no status messages."""

    def _send_message(self, event: str, **fields: Any) -> None:
        self._socket.send_message({"event": event, "streamSid": self._stream_sid, **fields})
