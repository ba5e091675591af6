"""Stops requests to a failing service, so that each caller does not wait for the same timeout."""

import threading
import time


class CircuitBreaker:
    def __init__(self, retry_interval_seconds: float) -> None:
        self._retry_interval_seconds = retry_interval_seconds
        self._retry_time: float | None = None  # by `time.monotonic`
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        """Whether the latest request failed."""
        return self._retry_time is not None

    def admit_request(self) -> bool:
        """Return whether to send a request. An open breaker admits one per retry interval."""
        with self._lock:
            if self._retry_time is None:
                return True
            if is_due := time.monotonic() >= self._retry_time:
                self._retry_time = time.monotonic() + self._retry_interval_seconds
            return is_due

    def record_failure(self) -> bool:
        """Return whether this failure opened the breaker."""
        with self._lock:
            was_closed, self._retry_time = self._retry_time is None, time.monotonic() + self._retry_interval_seconds
            return was_closed

    def record_success(self) -> bool:
        """Return whether this success closed the breaker."""
        with self._lock:
            was_open, self._retry_time = self._retry_time is not None, None
            return was_open
