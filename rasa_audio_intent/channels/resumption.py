"""Lets a WebSocket client continue its call after a reload or a lost connection, on any worker.

Each connection takes a ticket from Rasa's lock store, which all workers share. The latest ticket owns the call, and
only its holder delivers `call_ended`.
"""

import asyncio
import time
from collections.abc import Callable

from rasa.core.lock_store import LockStore

RESUME_TIMEOUT_SECONDS = 15
_POLL_SECONDS = 0.25
_TICKET_LIFETIME_SECONDS = 86_400


class CallOwnership:
    def __init__(self, lock_store: LockStore, sender_id: str) -> None:
        """Take over the call of `sender_id`, or start one."""
        self._lock_store = lock_store
        # A sender id is printable, so no conversation's lock has this key.
        self._key = f"call\n{sender_id}"
        lock = self._lock_store.get_lock(self._key)
        self.is_resumed = lock is not None and lock.is_someone_waiting()
        self._ticket_number = self._lock_store.issue_ticket(self._key, _TICKET_LIFETIME_SECONDS)

    async def release_call(self, is_resume_expected: Callable[[], bool]) -> bool:
        """Return False if another connection has taken over. Wait for that while `is_resume_expected` holds."""
        deadline = time.monotonic() + RESUME_TIMEOUT_SECONDS
        while self._is_owner():
            if time.monotonic() >= deadline or not is_resume_expected():
                self._lock_store.delete_lock(self._key)
                return True
            await asyncio.sleep(_POLL_SECONDS)
        return False

    def _is_owner(self) -> bool:
        lock = self._lock_store.get_lock(self._key)
        return lock is not None and lock.last_issued == self._ticket_number
