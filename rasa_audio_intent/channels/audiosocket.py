"""Phone calls through Asterisk's AudioSocket."""

import asyncio
import logging
import struct
import time
import uuid
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import numpy as np
from async_timeout import timeout
from pydantic import Field
from rasa.core.channels.channel import InputChannel, OutputChannel
from sanic import Blueprint, HTTPResponse, Request, Sanic, response

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ, resample_audio
from rasa_audio_intent.audio.pcm import from_pcm_bytes, to_pcm_bytes
from rasa_audio_intent.calls.events import AudioFrame, InputEvent
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.transport import (
    HANDSHAKE_TIMEOUT_SECONDS,
    CallInfo,
    ProtocolError,
    RateLimiter,
    parse_dtmf_digit,
    write_or_abort,
)
from rasa_audio_intent.channels.call_outcome import FAILED, REFUSED, CallOutcome
from rasa_audio_intent.channels.call_runner import RasaCallRunner
from rasa_audio_intent.channels.credentials import CredentialsError, parse_credentials
from rasa_audio_intent.errors import AudioIntentError

logger = logging.getLogger(__name__)

_HEADER = struct.Struct(">BH")
_HANG_UP, _UUID, _DTMF, _AUDIO, _ERROR = 0x00, 0x01, 0x03, 0x10, 0xFF
_SAMPLE_RATES_HZ = dict(enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), _AUDIO))
_FRAME_SECONDS = 0.02
_FRAME_BYTES = round(2 * _SAMPLE_RATES_HZ[_AUDIO] * _FRAME_SECONDS)
# After a longer stall, catching up in one burst would overrun the phone's jitter buffer.
_MAX_CATCH_UP_SECONDS = 0.2
_CLOSE_TIMEOUT_SECONDS = 2


class AudioSocketSettings(CallSettings):
    host: str = "127.0.0.1"
    port: int = Field(9092, ge=1, le=65535)


class AudioSocketInput(InputChannel):
    def __init__(self, settings: AudioSocketSettings) -> None:
        self._settings = settings
        self._call_runner = RasaCallRunner(self.name(), settings)
        self._connection_tasks: set[asyncio.Task[Any] | None] = set()

    @classmethod
    def name(cls) -> str:
        return "audiosocket"

    @classmethod
    def from_credentials(cls, credentials: dict[str, Any] | None) -> "AudioSocketInput":
        return cls(parse_credentials(AudioSocketSettings, cls.__name__, credentials))

    def get_output_channel(self) -> OutputChannel:
        return self._call_runner.create_output_channel()

    def blueprint(self, on_new_message: object) -> Blueprint:
        routes = Blueprint("audiosocket_listener")
        self._call_runner.register_routes(routes)
        routes.listener("after_server_start")(self._start_server)
        routes.listener("before_server_stop")(self._stop_server)

        # AudioSocket cannot tell the dialplan why it closed. The random UUID is the credential of this route.
        @routes.get("/calls/<call_id:uuid>", name="outcome")
        async def get_outcome(request: Request, call_id: uuid.UUID) -> HTTPResponse:
            outcome = await self._call_runner.load_outcome(str(call_id))
            return response.text(outcome.to_text(), headers={"Cache-Control": "no-store"})

        return routes

    async def _start_server(self, app: Sanic, _: object) -> None:
        host, port = self._settings.host, self._settings.port
        try:
            # Only workers share the port: a second server must fail to bind, rather than receive half of the calls.
            is_port_shared = app.state.workers > 1
            self._server = await asyncio.get_running_loop().create_server(
                lambda: asyncio.StreamReaderProtocol(_LosslessStreamReader(), self._handle_connection),
                host,
                port,
                reuse_port=is_port_shared,
            )
        except OSError as error:
            raise CredentialsError(f"AudioSocketInput can't listen on {host}:{port}: {error}.") from error
        logger.info(f"Listening for AudioSocket calls on {host}:{port}")

    async def _stop_server(self, *_: object) -> None:
        self._server.close()

    async def _handle_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The event loop keeps only weak references to its tasks.
        self._connection_tasks.add(asyncio.current_task())
        transport = AudioSocketTransport(reader, writer.transport)
        try:
            async with timeout(HANDSHAKE_TIMEOUT_SECONDS):
                frame_type, payload = await transport.read_frame()
            if frame_type != _UUID or len(payload) != 16:
                raise ProtocolError("The first frame must be the call's UUID.")
            await self._run_call(transport, str(uuid.UUID(bytes=payload)))
        except (AudioIntentError, asyncio.TimeoutError) as error:
            logger.info(f"An AudioSocket call is rejected: {error!r}")
        finally:
            await transport.hang_up()
            self._connection_tasks.discard(asyncio.current_task())

    async def _run_call(self, transport: "AudioSocketTransport", call_id: str) -> None:
        """Store the outcome before the socket closes, because the dialplan requests it immediately afterwards."""
        outcome = CallOutcome(FAILED)
        try:
            call_end = await self._call_runner.run_call(transport, CallInfo(call_id, self.name()))
            outcome = CallOutcome.from_call_end(call_end)
        except AudioIntentError:
            outcome = CallOutcome(REFUSED)
            raise
        finally:
            await self._call_runner.save_outcome(call_id, outcome)


class _LosslessStreamReader(asyncio.StreamReader):
    def set_exception(self, error: Exception) -> None:
        """Treat a reset as the end of the stream. The base class would discard the frames that are still unread."""
        self.feed_eof()


class AudioSocketTransport:
    def __init__(self, reader: asyncio.StreamReader, socket_transport: asyncio.WriteTransport) -> None:
        self._reader = reader
        self._socket_transport = socket_transport
        self._rate_limiter = RateLimiter()
        self._output_buffer = bytearray()

    def is_connected(self) -> bool:
        return not self._socket_transport.is_closing()

    async def receive_events(self) -> AsyncGenerator[InputEvent, None]:
        output_task = asyncio.create_task(self._send_paced_audio())
        try:
            while True:
                frame_type, payload = await self.read_frame()
                if frame_type in (_HANG_UP, _ERROR):
                    return
                if frame_type == _DTMF:
                    yield parse_dtmf_digit(payload.decode("latin-1"))
                elif frame_type not in _SAMPLE_RATES_HZ or len(payload) % 2:
                    raise ProtocolError(f"Invalid AudioSocket frame: type {frame_type:#04x}, {len(payload)} bytes.")
                else:
                    yield AudioFrame(from_pcm_bytes(payload), _SAMPLE_RATES_HZ[frame_type])
        finally:
            output_task.cancel()

    async def read_frame(self) -> tuple[int, bytes]:
        """Return the next frame's type and payload. A lost connection is reported as a hang-up frame."""
        try:
            frame_type, length = _HEADER.unpack(await self._reader.readexactly(_HEADER.size))
            payload = await self._reader.readexactly(length)
        except (asyncio.IncompleteReadError, OSError):
            return _HANG_UP, b""
        await self._rate_limiter.consume_bytes(length)
        return frame_type, payload

    def play_audio(self, samples: np.ndarray) -> None:
        self._output_buffer += to_pcm_bytes(resample_audio(samples, SAMPLE_RATE_HZ, _SAMPLE_RATES_HZ[_AUDIO]))

    def clear_audio(self) -> None:
        self._output_buffer.clear()

    async def wait_for_playback(self) -> None:
        while self._output_buffer:
            await asyncio.sleep(_FRAME_SECONDS)

    def send_event(self, event_type: str, **fields: Any) -> None:
        """Do nothing: AudioSocket has no status messages."""

    async def hang_up(self) -> None:
        self._write_frame(_HANG_UP, b"")
        # Closing with unread input would reset the connection, and Asterisk would log an error, not a hang-up.
        with suppress(asyncio.TimeoutError, OSError):
            async with timeout(_CLOSE_TIMEOUT_SECONDS):
                if not self._socket_transport.is_closing():
                    self._socket_transport.write_eof()
                while data := await self._reader.read(1 << 16):
                    await self._rate_limiter.consume_bytes(len(data))
        self._socket_transport.abort()

    async def _send_paced_audio(self) -> None:
        """Send frames in real time, silence included: Asterisk plays them on arrival, and closes an idle socket."""
        deadline = time.monotonic()
        while True:
            self._write_frame(_AUDIO, self._output_buffer[:_FRAME_BYTES].ljust(_FRAME_BYTES, b"\0"))
            del self._output_buffer[:_FRAME_BYTES]
            now = time.monotonic()
            deadline = max(deadline + _FRAME_SECONDS, now - _MAX_CATCH_UP_SECONDS)
            await asyncio.sleep(deadline - now)

    def _write_frame(self, frame_type: int, payload: bytes | bytearray) -> None:
        write_or_abort(self._socket_transport, _HEADER.pack(frame_type, len(payload)) + payload)
