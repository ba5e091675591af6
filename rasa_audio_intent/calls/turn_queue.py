"""The input of one call that waits for its turn, with the limits on its rate and its length."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.events import CallEvent, DtmfDigit, TextInput
from rasa_audio_intent.calls.speech_input import PendingParse
from rasa_audio_intent.calls.transport import ProtocolError

# Enough for a card number and its expiry date, typed ahead during a slow action.
MAX_QUEUED_TURNS = 64


@dataclass(frozen=True)
class ExternalResponse:
    """Marks that the bot has responded to a turn that was started outside the call."""


CallerInput = PendingParse | DtmfDigit | TextInput


@dataclass(frozen=True, eq=False)
class QueuedTurn:
    content: CallerInput | CallEvent | ExternalResponse
    response_count: int = 0  # of the responses that the bot had sent when the caller's input began
    arrival_time: float = field(default_factory=get_time)


class TurnQueue:
    def __init__(self, max_turns_per_minute: int, on_length_change: Callable[[int], None]) -> None:
        self._turns: deque[QueuedTurn] = deque()
        self._caller_turn_times: deque[float] = deque(maxlen=max_turns_per_minute)
        self._on_length_change = on_length_change
        self._length_changed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._turns)

    def add_turn(self, turn: QueuedTurn) -> None:
        """Enforce `max_turns_per_minute` on caller input, because all calls share the event loop of the policies."""
        if isinstance(turn.content, CallerInput):
            turn_times = self._caller_turn_times
            if len(turn_times) == turn_times.maxlen and turn.arrival_time - turn_times[0] < 60:
                raise ProtocolError(f"The call has had more than {turn_times.maxlen} turns in a minute.")
            turn_times.append(turn.arrival_time)
        self._turns.append(turn)
        self._report_change(1)

    def discount_turn(self, turn: QueuedTurn) -> None:
        """Do not count `turn` toward `max_turns_per_minute`, because it is a further key of one entry."""
        with suppress(ValueError):
            self._caller_turn_times.remove(turn.arrival_time)

    def remove_turn(self, turn: QueuedTurn) -> None:
        self._turns.remove(turn)
        self._report_change(-1)

    async def wait_for_capacity(self) -> None:
        """Wait while the queue is full, which applies backpressure to this call only."""
        while len(self._turns) >= MAX_QUEUED_TURNS:
            await self._length_changed.wait()

    async def peek_turn(self, includes_external: bool = True) -> QueuedTurn:
        """Wait for the oldest turn, and return it without removing it."""
        while True:
            for turn in self._turns:
                if includes_external or not isinstance(turn.content, ExternalResponse):
                    return turn
            await self._length_changed.wait()

    def _report_change(self, turn_count_change: int) -> None:
        # The tasks that are waiting now resume, although the event is cleared at once.
        self._length_changed.set()
        self._length_changed.clear()
        self._on_length_change(turn_count_change)
