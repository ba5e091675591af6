"""The keys of a response's `custom` payload that control a call. docs/calls.md describes them."""

import logging
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field, StrictBool, ValidationError

from rasa_audio_intent.calls.backend import Reply

logger = logging.getLogger(__name__)


class ResponseOptions(BaseModel):
    """Other keys are ignored: they belong to the `DialogueContext`, or to the bot's client."""

    hang_up: StrictBool = False
    transfer: Any = None  # `read_end_request` validates it, because the caller must hear of a failed transfer
    allow_interruptions: StrictBool = True
    silence_timeout_seconds: float | None = Field(None, gt=0)

    @classmethod
    def from_replies(cls, replies: Iterable[Reply]) -> "ResponseOptions":
        """Read the replies of one response. An invalid key is logged and gets its default, so the call continues."""
        payloads = (reply["custom"] for reply in replies if isinstance(reply.get("custom"), dict))
        values = {key: payload[key] for payload in payloads for key in cls.__fields__ if key in payload}
        try:
            return cls(**values)
        except ValidationError as error:
            messages = {str(details["loc"][0]): details["msg"] for details in error.errors()}
        for key, message in messages.items():
            logger.warning(f"The key `{key}` of a response's `custom` payload is ignored: {message}.")
        return cls(**{key: value for key, value in values.items() if key not in messages})
