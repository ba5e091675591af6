"""Binds a Twilio media stream to the signed webhook request that announced it.

The signature of a stream's handshake covers only the URL, so it is the same for every call.
"""

import hmac
import time

from rasa_audio_intent.calls.transport import ProtocolError

TOKEN_PARAMETER = "stream_token"
TOKEN_LIFETIME_SECONDS = 60


def issue_stream_token(secret: str, call_sid: str) -> str:
    return _build_token(secret, call_sid, str(int(time.time()) + TOKEN_LIFETIME_SECONDS))


def check_stream_token(secret: str, call_sid: str, token: str) -> None:
    expiry_time = token.partition(".")[0]
    if not hmac.compare_digest(token.encode(), _build_token(secret, call_sid, expiry_time).encode()):
        raise ProtocolError(
            f"The parameter `{TOKEN_PARAMETER}` is missing, or was not issued for this CallSid. "
            "Your own TwiML must <Redirect> to the channel's webhook, which issues it."
        )
    if int(expiry_time) < time.time():
        raise ProtocolError(f"The parameter `{TOKEN_PARAMETER}` is older than {TOKEN_LIFETIME_SECONDS} s.")


def _build_token(secret: str, call_sid: str, expiry_time: str) -> str:
    signature = hmac.digest(secret.encode(), f"{TOKEN_PARAMETER}:{expiry_time}:{call_sid}".encode(), "sha256")
    return f"{expiry_time}.{signature.hex()}"
