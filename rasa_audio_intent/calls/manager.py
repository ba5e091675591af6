"""Admits calls, runs each session to completion, and drains them at shutdown."""

import asyncio
import logging
from collections.abc import Iterable

from rasa_audio_intent.calls.admission import LOAD_ESTIMATOR
from rasa_audio_intent.calls.backend import DialogueBackend, Reply
from rasa_audio_intent.calls.ending import CallEnd
from rasa_audio_intent.calls.observer import CallObserver
from rasa_audio_intent.calls.session import CallSession
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.transport import CallInfo, Transport
from rasa_audio_intent.errors import AudioIntentError

logger = logging.getLogger(__name__)

_FINAL_TURNS_TIMEOUT_SECONDS = 30
# Above this utilization of the cores, queueing delays every call's replies.
MAX_CALL_LOAD = 0.75
# So few calls saturate the cores only briefly, or by sending audio faster than real time, and must not lock out more.
_MIN_CALL_COUNT = 10


class CallRefusedError(AudioIntentError):
    """A new call is not admitted now, but may be on another attempt."""

    reason: str


class CallLimitError(CallRefusedError):
    reason = "max_calls"


class OverloadError(CallLimitError):
    reason = "overload"


class DrainingError(CallRefusedError):
    reason = "draining"


class CallManager:
    """The active calls of one channel in one worker process."""

    def __init__(self, settings: CallSettings) -> None:
        self._settings = settings
        self._sessions: dict[asyncio.Task[None], CallSession] = {}
        self.is_draining = False

    def check_capacity(self) -> None:
        if self.is_draining:
            raise DrainingError("The server is shutting down and takes no new calls. Retry later.")
        if len(self._sessions) >= (max_calls := self._settings.max_calls):
            raise CallLimitError(f"The active call count has reached max_calls={max_calls}. Retry later.")
        call_count = LOAD_ESTIMATOR.count_connected_calls()
        if call_count >= _MIN_CALL_COUNT and (load := LOAD_ESTIMATOR.predict_load()) > MAX_CALL_LOAD:
            message = f"With the {call_count} active calls, it would use {load:.0%} of the CPU time."
            logger.warning(f"A call is refused. {message}")
            raise OverloadError(f"{message} Retry later.")

    async def run_call(
        self,
        transport: Transport,
        backend: DialogueBackend,
        call_info: CallInfo,
        observers: Iterable[CallObserver] = (),
    ) -> CallEnd:
        """Run a session until the call ends."""
        self.check_capacity()
        session = CallSession(self._settings, transport, backend, call_info, observers)
        # A separate task: the connection closes at the end of the call, and the bot must still get the last turns.
        task = asyncio.create_task(session.run())
        self._sessions[task] = session
        task.add_done_callback(self._sessions.pop)
        LOAD_ESTIMATOR.add_call(transport)
        session.end_reason.add_done_callback(lambda _: LOAD_ESTIMATOR.remove_call(transport))
        transport.send_event("ready", sender=call_info.sender_id, resumed=call_info.is_resumed)
        try:
            return CallEnd(await asyncio.shield(session.end_reason), session.transfer_destination)
        finally:
            session.end_call("caller")

    def send_external_response(self, sender_id: str, replies: list[Reply]) -> bool:
        """Return whether the conversation `sender_id` has a live call in this process."""
        sessions = [
            session
            for session in self._sessions.values()
            if session.call_info.sender_id == sender_id and not session.end_reason.done()
        ]
        for session in sessions:
            session.send_external_response(replies)
        return bool(sessions)

    async def drain_calls(self) -> None:
        """Refuse new calls, and let the active ones continue for `drain_timeout_seconds`."""
        self.is_draining = True
        if self._sessions:
            await asyncio.wait(self._sessions, timeout=self._settings.drain_timeout_seconds)
        await self.end_all_calls()

    async def end_all_calls(self) -> None:
        self.is_draining = True
        for session in self._sessions.values():
            session.end_call("shutdown")
        if self._sessions:
            await asyncio.wait(self._sessions, timeout=_FINAL_TURNS_TIMEOUT_SECONDS)
        for task, session in self._sessions.items():
            logger.error(
                f"The last turns of call {session.call_info.sender_id!r} are lost: "
                f"they took more than {_FINAL_TURNS_TIMEOUT_SECONDS} s at shutdown."
            )
            task.cancel()
