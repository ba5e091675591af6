"""Runs Rasa's policies and actions for one message, with two changes that a spoken turn needs."""

import copy
from collections.abc import Callable
from typing import Any

from rasa.core.actions.action import Action, ActionExecutionRejection
from rasa.core.agent import Agent
from rasa.core.channels.channel import UserMessage
from rasa.core.processor import MessageProcessor
from rasa.shared.core.domain import Domain
from rasa.shared.core.trackers import DialogueStateTracker


async def run_dialogue_turn(
    agent: Agent,
    message: UserMessage,
    *,
    is_text_withheld: bool = False,
    on_action_error: Callable[[], None] = lambda: None,
    on_tracker_saved: Callable[[DialogueStateTracker], None] = lambda _: None,
) -> list[dict[str, Any]]:
    """Call `agent.handle_message`, and return the replies of a collecting output channel.

    A message with no text, or with `is_text_withheld`, leaves `from_text` slots unchanged; Rasa would overwrite them.
    `on_action_error` is called when an action raises an exception, which Rasa only logs.
    """
    processor = _TurnProcessor(agent.processor, on_action_error, on_tracker_saved)
    if message.text is None or is_text_withheld:
        processor.domain = _remove_text_mappings(processor.domain)
    # The agent and its processor are shared by all conversations, so only copies are changed.
    agent = copy.copy(agent)
    agent.processor = processor
    return await agent.handle_message(message) or []


class _TurnProcessor(MessageProcessor):
    """A shallow copy of a loaded processor."""

    domain: Domain

    def __init__(
        self,
        processor: MessageProcessor,
        on_action_error: Callable[[], None],
        on_tracker_saved: Callable[[DialogueStateTracker], None],
    ) -> None:
        self.__dict__.update(vars(processor))
        self.handle_reminder = processor.handle_reminder  # A reminder runs after this turn.
        self._on_action_error = on_action_error
        self._on_tracker_saved = on_tracker_saved

    async def save_tracker(self, tracker: DialogueStateTracker) -> None:
        await super().save_tracker(tracker)
        self._on_tracker_saved(tracker)

    async def _run_action(self, action: Action, *arguments: Any, **keyword_arguments: Any) -> bool:
        async def run_and_report(*run_arguments: Any) -> Any:
            try:
                return await action.run(*run_arguments)
            except Exception as error:
                if not isinstance(error, ActionExecutionRejection):
                    self._on_action_error()
                raise

        reporting_action = copy.copy(action)
        reporting_action.run = run_and_report
        return await super()._run_action(reporting_action, *arguments, **keyword_arguments)


def _remove_text_mappings(domain: Domain) -> Domain:
    domain = copy.copy(domain)
    domain.slots = list(map(copy.copy, domain.slots))
    for slot in domain.slots:
        slot.mappings = [mapping for mapping in slot.mappings if mapping.get("type") != "from_text"]
    return domain
