"""The interface between a call session and its connection, and the limits that all transports share."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from rasa_audio_intent.calls.events import DtmfDigit, InputEvent
from rasa_audio_intent.errors import AudioIntentError

HANDSHAKE_TIMEOUT_SECONDS = 5
IDLE_TIMEOUT_SECONDS = 20
MAX_FRAME_BYTES = 65_536
MAX_WRITE_BUFFER_BYTES = 4_000_000
DTMF_DIGITS = frozenset("0123456789*#ABCD")

# Live audio in 20 ms frames, each counted as `_MIN_FRAME_COST_BYTES`, uses a tenth of `_MAX_BYTES_PER_SECOND`.
_MIN_FRAME_COST_BYTES = 1_000
_MAX_BYTES_PER_SECOND = 500_000
_BURST_BYTES = 1_000_000


class ProtocolError(AudioIntentError):
    """The client violated the protocol of its transport, which ends its call."""


@dataclass(frozen=True)
class CallInfo:
    sender_id: str
    channel_name: str
    metadata: dict[str, Any] = field(default_factory=dict)
    is_synthesis_enabled: bool = True
    is_audio_returned: bool = False  # whether a `turn` event includes its clip
    is_resumed: bool = False  # the call began on an earlier connection, so the bot gets no `call_started`
    is_real_time: bool = True  # False on a simulated clock, where an early parse would only cost time
    # Awaited after the last turn. If it returns False, the call continues elsewhere and the bot gets no `call_ended`.
    confirm_end: Callable[[], Awaitable[bool]] | None = None


class Transport(Protocol):
    """One connection. No method waits for the client to read, so a stalled client blocks no other call."""

    def is_connected(self) -> bool:
        """Return False once the client has disconnected, although a busy server may still be reading its audio."""

    def receive_events(self) -> AsyncGenerator[InputEvent, None]:
        """Yield the caller's input until hang-up. Iterate under `contextlib.aclosing`."""

    def play_audio(self, samples: np.ndarray) -> None:
        """Start playing 16 kHz `samples`."""

    def clear_audio(self) -> None:
        """Discard the audio that has not been played."""

    async def wait_for_playback(self) -> None:
        """Wait until playback is complete. Return at once if the protocol does not report that."""

    def send_event(self, event_type: str, **fields: Any) -> None:
        """Send a status event to the client. Do nothing if the protocol has no such messages."""


class RateLimiter:
    """Delays reads from a client that exceeds the byte rate. TCP backpressure then slows the client."""

    def __init__(self) -> None:
        self._refill_time = 0.0  # when the full burst allowance is available again, by `time.monotonic`

    async def consume_bytes(self, byte_count: int) -> None:
        now = time.monotonic()
        cost_seconds = max(byte_count, _MIN_FRAME_COST_BYTES) / _MAX_BYTES_PER_SECOND
        self._refill_time = max(self._refill_time, now) + cost_seconds
        # A negative delay still yields to the event loop, so other calls run between the frames of a burst.
        await asyncio.sleep(self._refill_time - now - _BURST_BYTES / _MAX_BYTES_PER_SECOND)


def parse_dtmf_digit(value: object) -> DtmfDigit:
    if not (isinstance(value, str) and value in DTMF_DIGITS):
        raise ProtocolError("A key must be one of 0-9, *, # and A-D.")
    return DtmfDigit(value)


def write_or_abort(socket_transport: asyncio.WriteTransport, data: bytes) -> None:
    """Write `data` without blocking. Abort the connection if its buffer exceeds `MAX_WRITE_BUFFER_BYTES`."""
    if socket_transport.is_closing():
        return
    socket_transport.write(data)
    if socket_transport.get_write_buffer_size() > MAX_WRITE_BUFFER_BYTES:
        socket_transport.abort()
