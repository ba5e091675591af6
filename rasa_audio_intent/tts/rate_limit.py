"""A request rate limit that all processes with the same cache directory share."""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

_LOCK_TIMEOUT_SECONDS = 0.1
# A stored time that is further ahead than this predates a change of the system clock.
_MAX_BACKLOG_SECONDS = 60.0


class RateLimiter:
    """Spaces requests evenly. If `state_path` cannot be written, the limit applies to this object alone."""

    def __init__(self, state_path: Path, requests_per_second: float) -> None:
        self._state_path = state_path
        self._interval_seconds = 1 / requests_per_second
        self._next_request_time = 0.0  # by `time.time`, which other processes and hosts share
        self._thread_lock = threading.Lock()

    def acquire_slot(self, timeout_seconds: float = math.inf) -> bool:
        """Wait until a request may be sent. Return False at once if that is more than `timeout_seconds` away."""
        with self._thread_lock:
            delay_seconds = self._reserve_shared_slot(timeout_seconds)
        if delay_seconds <= timeout_seconds:
            time.sleep(delay_seconds)
        return delay_seconds <= timeout_seconds

    def _reserve_shared_slot(self, timeout_seconds: float) -> float:
        delay_seconds = None
        with suppress(OSError):
            self._state_path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self._state_path}.lock").acquire(_LOCK_TIMEOUT_SECONDS, poll_interval=0.002):
                with suppress(FileNotFoundError, ValueError):
                    self._next_request_time = max(self._next_request_time, float(self._state_path.read_text()))
                delay_seconds = self._reserve_slot(timeout_seconds)
                self._state_path.write_text(str(self._next_request_time))
        return self._reserve_slot(timeout_seconds) if delay_seconds is None else delay_seconds

    def _reserve_slot(self, timeout_seconds: float) -> float:
        """Return the delay until the next free slot, and reserve it unless the delay exceeds `timeout_seconds`."""
        now = time.time()
        delay_seconds = self._next_request_time - now
        if not 0 < delay_seconds < _MAX_BACKLOG_SECONDS:
            delay_seconds = 0.0
        if delay_seconds <= timeout_seconds:
            self._next_request_time = now + delay_seconds + self._interval_seconds
        return delay_seconds
