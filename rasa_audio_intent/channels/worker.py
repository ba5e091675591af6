"""The state and the life cycle that all call channels of one worker process share: health, metrics and draining."""

import asyncio
import logging
import signal
from contextlib import suppress
from typing import Any

from sanic import Sanic

from rasa_audio_intent.calls.backend import Reply
from rasa_audio_intent.calls.manager import CallManager
from rasa_audio_intent.channels.metrics import ServerMetrics
from rasa_audio_intent.channels.shared_state import LocalState, SharedState, open_shared_state
from rasa_audio_intent.components.agent import get_processor
from rasa_audio_intent.components.speech import get_synthesizer_status
from rasa_audio_intent.errors import ModelError

logger = logging.getLogger(__name__)

READY = "ready"
# A provider requests a call's outcome after its connection has closed, so the server must outlive the call.
_OUTCOME_GRACE_SECONDS = 2


class Worker:
    def __init__(self, app: Sanic) -> None:
        self.app = app
        self.metrics = ServerMetrics()
        self.shared_state: SharedState = LocalState(self._receive_message)  # until Rasa has loaded its stores
        self._managers: dict[str, CallManager] = {}
        self._cold_channel_names: set[str] = set()
        self._is_started = False
        self._drain_task: asyncio.Task[None] | None = None
        self._earliest_stop_time = 0.0

    @classmethod
    def from_app(cls, app: Sanic) -> "Worker":
        """Return the only instance of `app` in this process."""
        if not hasattr(app.ctx, "audio_worker"):
            app.ctx.audio_worker = cls(app)
        return app.ctx.audio_worker

    def add_channel(self, channel_name: str, manager: CallManager) -> None:
        self._managers[channel_name] = manager
        self._cold_channel_names.add(channel_name)

    def is_first_channel(self, channel_name: str) -> bool:
        return channel_name == next(iter(self._managers))

    def mark_warm(self, channel_name: str) -> None:
        self._cold_channel_names.discard(channel_name)

    def start_services(self) -> None:
        """Call it after Rasa has loaded its agent and Sanic has set its signal handlers. A repeated call is ignored."""
        if self._is_started:
            return
        self._is_started = True
        self.shared_state = open_shared_state(self.app.ctx.agent, self._receive_message)
        if self.app.state.workers > 1 and isinstance(self.shared_state, LocalState):
            logger.warning(
                "Neither the lock store nor the tracker store is Redis, so a transfer or a message for a live call "
                "is lost if its request reaches another worker."
            )
        with suppress(NotImplementedError):  # Windows has no signal handlers on the event loop.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._start_draining)

    def get_health(self) -> dict[str, Any]:
        try:
            processor = get_processor(self.app.ctx.agent)
        except ModelError:
            return {"status": "no_model"}
        is_draining = any(manager.is_draining for manager in self._managers.values())
        status = "draining" if is_draining else "starting" if self._cold_channel_names else READY
        return {"status": status, "synthesizer": get_synthesizer_status(processor)}

    async def send_external_response(self, channel_name: str, sender_id: str, replies: list[Reply]) -> None:
        """Deliver a response to the live call of `sender_id`, in whichever worker it is. Without one, discard it."""
        if not self._managers[channel_name].send_external_response(sender_id, replies):
            message = {"channel": channel_name, "sender_id": sender_id, "replies": replies}
            await self.shared_state.publish_message(message)

    def postpone_stop(self) -> None:
        self._earliest_stop_time = asyncio.get_running_loop().time() + _OUTCOME_GRACE_SECONDS

    def close(self) -> None:
        self.shared_state.close()
        self.metrics.close()

    def _receive_message(self, message: dict[str, Any]) -> None:
        if manager := self._managers.get(message["channel"]):
            manager.send_external_response(message["sender_id"], message["replies"])

    def _start_draining(self) -> None:
        """A repeated signal is ignored: a worker gets one from its supervisor, and one from Sanic's main process."""
        self._drain_task = self._drain_task or asyncio.create_task(self._drain_and_stop())

    async def _drain_and_stop(self) -> None:
        logger.info("SIGTERM: new calls are refused, and the server stops when the active ones have ended.")
        try:
            await asyncio.gather(*(manager.drain_calls() for manager in self._managers.values()))
            await asyncio.sleep(self._earliest_stop_time - asyncio.get_running_loop().time())
        finally:
            self.app.stop()
