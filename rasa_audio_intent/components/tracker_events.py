"""Reads a conversation's events as they are appended to its tracker."""

from typing import Any

from rasa.core import jobs
from rasa.core.agent import Agent
from rasa.core.tracker_store import InMemoryTrackerStore
from rasa.shared.core.events import SlotSet
from rasa.shared.core.trackers import DialogueStateTracker

from rasa_audio_intent.components.agent import get_processor


class FullHistoryTrackerStore(InMemoryTrackerStore):
    """Rasa's in-memory store loads only the last session, so its next save discards the earlier ones."""

    async def retrieve(self, sender_id: str) -> DialogueStateTracker | None:
        return await self.retrieve_full_tracker(sender_id)


class TrackerReader:
    def __init__(self, agent: Agent, sender_id: str) -> None:
        """Replace the tracker store of `agent` with an empty one."""
        self._processor = get_processor(agent)
        agent.tracker_store = self._processor.tracker_store = FullHistoryTrackerStore(agent.domain)
        self._sender_id = sender_id
        self._read_count = 0

    async def start_conversation(self, slots: dict[str, Any], metadata: dict[str, Any]) -> None:
        """Start the first session and set `slots`. `read_new_events` does not return these events."""
        tracker = await self._processor.fetch_tracker_with_initial_session(self._sender_id, metadata=metadata)
        for name, value in slots.items():
            tracker.update(SlotSet(name, value))
        await self._processor.save_tracker(tracker)
        await self.read_new_events()

    def end_conversation(self) -> None:
        """Discard pending reminders. Rasa's scheduler is global, and refuses to run on a second event loop."""
        jobs.kill_scheduler()

    async def read_new_events(self) -> list[dict[str, Any]]:
        """Return the serialized events since the previous call, including those before a restart."""
        tracker = await self._processor.tracker_store.retrieve_full_tracker(self._sender_id)
        events = list(tracker.events)[self._read_count :] if tracker else []
        self._read_count += len(events)
        return [event.as_dict() for event in events]
