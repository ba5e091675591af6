"""The Rasa output channel of a live call."""

from collections.abc import Awaitable, Callable
from typing import Any

from rasa.core.channels.channel import CollectingOutputChannel

from rasa_audio_intent.calls.backend import Reply
from rasa_audio_intent.text.replies.ssml import is_ssml

ResponseHandler = Callable[[str, list[Reply]], Awaitable[None]]


class CallOutputChannel(CollectingOutputChannel):
    """Calls `on_response` with the recipient and the parts of each response, as soon as the bot generates it.

    The parts have the REST channel's format. They are collected too, because Rasa's API returns them.
    """

    def __init__(self, channel_name: str, on_response: ResponseHandler) -> None:
        super().__init__()
        self._channel_name = channel_name
        self._on_response = on_response

    def name(self) -> str:
        """Rasa selects the `channel:` variants of a response by this name."""
        return self._channel_name

    async def send_text_message(self, recipient_id: str, text: str, **fields: Any) -> None:
        """Rasa splits a text at blank lines, which would break an SSML document."""
        if is_ssml(text):
            self.messages.append(self._message(recipient_id, text=text.strip()))
        else:
            await super().send_text_message(recipient_id, text, **fields)

    async def send_response(self, recipient_id: str, message: dict[str, Any]) -> None:
        start_index = len(self.messages)
        await super().send_response(recipient_id, message)
        await self._on_response(recipient_id, self.messages[start_index:])
