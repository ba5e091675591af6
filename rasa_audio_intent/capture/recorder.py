"""Writes turns to the store in the background, so that no disk error or delay reaches a call."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rasa_audio_intent.capture.store import CaptureError, CaptureStore
from rasa_audio_intent.capture.turn import SpokenTurn

logger = logging.getLogger(__name__)

MAX_PENDING_TURNS = 100
_EXPIRY_INTERVAL_SECONDS = 60
_WARNING_INTERVAL_SECONDS = 60


class TurnRecorder:
    """Captures the turns of one channel in one worker process."""

    def __init__(self, store: CaptureStore, retention_days: float) -> None:
        self.store = store
        self._retention_days = retention_days
        # The thread starts with the first job, which is after Sanic has forked its workers.
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="audio-capture")
        self._pending_turn_slots = threading.Semaphore(MAX_PENDING_TURNS)
        self._next_warning_time = 0.0

    def record_turn(self, turn: SpokenTurn) -> None:
        """Return at once. A turn that can't be written is discarded."""
        if not self._pending_turn_slots.acquire(blocking=False):
            self._log_warning(f"{MAX_PENDING_TURNS} turns are waiting for the disk of {self.store.directory}.")
            return
        future = self._executor.submit(self._run_job, self.store.add_turn, turn, self._retention_days)
        future.add_done_callback(lambda _: self._pending_turn_slots.release())

    async def run_expiry_loop(self, channel_name: str) -> None:
        """Delete expired turns now, and then periodically until canceled."""
        while True:
            job = self.store.delete_expired_turns, channel_name, self._retention_days
            await asyncio.wrap_future(self._executor.submit(self._run_job, *job))
            await asyncio.sleep(_EXPIRY_INTERVAL_SECONDS)

    async def flush_turns(self) -> None:
        """Wait until the turns recorded so far are written."""
        await asyncio.wrap_future(self._executor.submit(lambda: None))

    def _run_job(self, job: Callable[..., None], *arguments: Any) -> None:
        try:
            job(*arguments)
        except CaptureError as error:
            self._log_warning(str(error))
        except Exception:  # The executor would store the exception in a future that nothing reads.
            logger.exception("Capture failed.")

    def _log_warning(self, cause: str) -> None:
        if (now := time.monotonic()) >= self._next_warning_time:
            self._next_warning_time = now + _WARNING_INTERVAL_SECONDS
            logger.warning(f"Turns are not being captured. {cause}")
