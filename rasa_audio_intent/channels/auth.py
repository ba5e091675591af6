"""Authenticates AudioInput's clients, and assigns their sender ids."""

import hmac
import re
import secrets
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from rasa.core.agent import Agent
from sanic import Request

from rasa_audio_intent.channels.http_errors import HttpError
from rasa_audio_intent.components.agent import get_processor

_ANONYMOUS_ID_PATTERN = re.compile("anonymous-[0-9a-f]{32}")
# The width of the `sender_id` column in Rasa's SQL tracker store.
_MAX_SENDER_ID_CHARACTERS = 255


@dataclass(frozen=True)
class Authenticator:
    token: str = field(repr=False)
    allows_anonymous: bool

    def check_token(self, token: str) -> bool:
        """Return True for the configured `token`, and False for an allowed anonymous client. Otherwise raise 401."""
        if self.token and hmac.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return True
        if self.allows_anonymous and not (token and self.token):
            return False
        raise HttpError(HTTPStatus.UNAUTHORIZED, "The token is wrong or missing. Send the one in credentials.yml.")

    def check_request(self, request: Request) -> bool:
        """Call `check_token` with the request's bearer token."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return self.check_token(token.strip() if scheme.lower() == "bearer" else "")

    def require_token(self, request: Request) -> None:
        """Raise 401 unless the request has the configured `token`, even if anonymous clients are allowed."""
        replace(self, allows_anonymous=False).check_request(request)

    async def resolve_sender_id(self, agent: Agent, is_authenticated: bool, requested_id: str | None) -> str:
        """Return the sender id to use. An anonymous client may request only a random id that the server issued."""
        if is_authenticated:
            return validate_sender_id(requested_id) if requested_id else secrets.token_hex(16)
        if (
            requested_id
            and _ANONYMOUS_ID_PATTERN.fullmatch(requested_id)
            and await get_processor(agent).tracker_store.exists(requested_id)
        ):
            return requested_id
        return f"anonymous-{secrets.token_hex(16)}"


def validate_sender_id(sender_id: str) -> str:
    if not (0 < len(sender_id) <= _MAX_SENDER_ID_CHARACTERS and sender_id.isprintable()):
        raise HttpError(
            HTTPStatus.BAD_REQUEST, f"A sender must have 1 to {_MAX_SENDER_ID_CHARACTERS} printable characters."
        )
    return sender_id
