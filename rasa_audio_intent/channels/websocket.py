"""A WebSocket on a plain Sanic route.

Sanic's own WebSocket has no backpressure, so one flooding client can exhaust the server's memory, and it completes
the handshake before the handler can reject it. This module runs the same protocol library on Sanic's HTTP
connection, which stops reading when its buffer is full.
"""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from async_timeout import timeout
from sanic import HTTPResponse, Request
from websockets.connection import OPEN
from websockets.datastructures import Headers
from websockets.frames import DATA_OPCODES, Frame, Opcode
from websockets.http11 import Request as Handshake
from websockets.server import ServerConnection

from rasa_audio_intent.calls.transport import (
    IDLE_TIMEOUT_SECONDS,
    MAX_FRAME_BYTES,
    ProtocolError,
    RateLimiter,
    write_or_abort,
)
from rasa_audio_intent.channels.http_errors import HttpError, build_error_response

NORMAL_CLOSURE, POLICY_VIOLATION, TRY_AGAIN_LATER = 1000, 1008, 1013
_CLOSE_TIMEOUT_SECONDS = 2
_PARSE_CHUNK_BYTES = 4096

# At debug level the library logs every frame, including tokens and audio.
_DISABLED_LOGGER = logging.Logger(__name__, logging.CRITICAL)

Message = bytes | dict[str, Any]


class WebSocket:
    def __init__(self, request: Request) -> None:
        self.app = request.app
        self._http_protocol = request.stream.protocol
        self._socket_transport = request.transport
        self._connection = ServerConnection(state=OPEN, max_size=MAX_FRAME_BYTES, logger=_DISABLED_LOGGER)
        self._frames: deque[Frame] = deque()
        self._rate_limiter = RateLimiter()
        self._is_disconnected = False

    async def receive_message(self) -> Message | None:
        """Return the next binary message or JSON object, or None if the connection is closed or has timed out."""
        fragments: list[Frame] = []
        while frame := await self._receive_frame():
            await self._rate_limiter.consume_bytes(len(frame.data))
            if frame.opcode in DATA_OPCODES:
                if frame.data or not fragments:
                    fragments.append(frame)
                if frame.fin:
                    data = b"".join(fragment.data for fragment in fragments)
                    return _parse_json_object(data) if fragments[0].opcode is Opcode.TEXT else data
        return None

    def send_message(self, message: Message) -> None:
        if self._connection.state is not OPEN:
            return
        if isinstance(message, bytes):
            self._connection.send_binary(message)
        else:
            self._connection.send_text(json.dumps(message).encode())
        self._flush_output()

    def accept_handshake(self, request: Request) -> bool:
        response = self._connection.accept(Handshake(request.path, Headers(list(request.headers.items()))))
        if is_accepted := response.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
            write_or_abort(self._socket_transport, response.serialize())
        return is_accepted

    def is_connected(self) -> bool:
        return not self._is_disconnected

    def mark_disconnected(self) -> None:
        """Make `receive_message` return the messages that arrived before the disconnection, and then None."""
        self._is_disconnected = True
        self._http_protocol._data_received.set()

    async def close(self, close_code: int) -> None:
        # Closing with unread input would reset the connection, and the client could lose the last messages.
        if self._connection.state is OPEN:
            self._connection.send_close(close_code)
            self._flush_output()
            with suppress(asyncio.TimeoutError):
                async with timeout(_CLOSE_TIMEOUT_SECONDS):
                    while frame := await self._receive_frame():
                        await self._rate_limiter.consume_bytes(len(frame.data))
        self._http_protocol.close(_CLOSE_TIMEOUT_SECONDS)

    async def _receive_frame(self) -> Frame | None:
        while not self._frames:
            if self._connection.close_rcvd or self._connection.parser_exc or not await self._wait_for_data():
                return None
            self._connection.receive_data(bytes(self._http_protocol.recv_buffer[:_PARSE_CHUNK_BYTES]))
            del self._http_protocol.recv_buffer[:_PARSE_CHUNK_BYTES]
            self._frames.extend(self._connection.events_received())  # type: ignore[arg-type]
            self._flush_output()
        return self._frames.popleft()

    async def _wait_for_data(self) -> bool:
        """Return False if no data arrives within `IDLE_TIMEOUT_SECONDS`, nor within that time after a ping."""
        for _ in range(2):
            with suppress(asyncio.TimeoutError):
                async with timeout(IDLE_TIMEOUT_SECONDS):
                    while not (self._http_protocol.recv_buffer or self._is_disconnected):
                        await self._http_protocol.receive_more()
                return bool(self._http_protocol.recv_buffer)
            if self._connection.state is OPEN:
                self._connection.send_ping(b"")
                self._flush_output()
        return False

    def _flush_output(self) -> None:
        for data in filter(None, self._connection.data_to_send()):
            write_or_abort(self._socket_transport, data)


async def serve_websocket(request: Request, handle_connection: Callable[[WebSocket], Awaitable[int]]) -> HTTPResponse:
    """Upgrade the request, run `handle_connection`, and close with the close code that it returns."""
    socket = WebSocket(request)
    if not socket.accept_handshake(request):
        return build_error_response(
            HttpError(HTTPStatus.UPGRADE_REQUIRED, "This route accepts WebSocket connections only.")
        )
    # Sanic cancels this coroutine on a disconnection, when the client's last messages may still be unread.
    task = asyncio.ensure_future(handle_connection(socket))
    try:
        close_code = await asyncio.shield(task)
    except asyncio.CancelledError:
        socket.mark_disconnected()
        await task
        raise
    await socket.close(close_code)
    # No HTTP response may follow. Sanic cancels the handler as soon as the connection has closed.
    return await asyncio.get_running_loop().create_future()


def _parse_json_object(data: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(data.decode()), dict):
            return message
    raise ProtocolError("A text message must be a JSON object.")
