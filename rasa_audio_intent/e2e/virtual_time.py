"""An event loop with a simulated clock, on which a call runs faster than real time and independently of CPU load."""

import asyncio
import inspect
import selectors
from collections.abc import Awaitable
from typing import Any

from rasa_audio_intent.errors import AudioIntentError

# Rasa's own timeout for an action server, which can't expire while the clock is stopped.
_STALL_TIMEOUT_SECONDS = 300


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    """When it is idle, its clock jumps to the next timer. While a tracked operation is pending, the clock stops."""

    def __init__(self) -> None:
        self._clock = _VirtualTimeSelector()
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.current_time

    def track_operation(self, operation: Awaitable[Any]) -> "asyncio.Future[Any]":
        future = asyncio.ensure_future(operation, loop=self)
        self._clock.pending_futures.add(future)
        future.add_done_callback(self._clock.pending_futures.discard)
        return future


class TrackingProxy:
    """Forwards to `target`, and tracks each awaitable that its methods return, so that they take no simulated time."""

    def __init__(self, target: object, loop: VirtualTimeLoop) -> None:
        self._target, self._loop = target, loop

    def __getattr__(self, name: str) -> Any:
        def call_method(*arguments: Any, **keywords: Any) -> Any:
            result = attribute(*arguments, **keywords)
            return self._loop.track_operation(result) if inspect.isawaitable(result) else result

        return call_method if callable(attribute := getattr(self._target, name)) else attribute


class _VirtualTimeSelector(selectors.DefaultSelector):
    def __init__(self) -> None:
        super().__init__()
        self.current_time = 0.0
        self.pending_futures: set[asyncio.Future[Any]] = set()

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        """The loop passes the seconds until its next timer: 0 if a callback is ready, and None if it has no timer."""
        if timeout is None or (timeout > 0 and self.pending_futures):
            if not (events := super().select(_STALL_TIMEOUT_SECONDS)):
                raise AudioIntentError(f"The bot or its action server did not respond in {_STALL_TIMEOUT_SECONDS} s.")
            return events
        self.current_time += timeout
        return super().select(0)
