"""How a call ends: the keys `hang_up` and `transfer` of a reply's custom payload, and the result."""

import re
from dataclasses import dataclass

from rasa_audio_intent.calls.response_options import ResponseOptions
from rasa_audio_intent.errors import AudioIntentError

TRANSFER = "transfer"

_PHONE_NUMBER_PATTERN = re.compile(r"(?:tel:)?(\+?[\d ().-]*\d)", re.ASCII)
# A destination may come from a slot. This excludes the characters that separate arguments and targets in a dialplan.
_DESTINATION_PATTERN = re.compile(r"[\w+*#][\w+*#.@:;=~%-]{0,254}", re.ASCII)


class TransferError(AudioIntentError):
    """The value of `transfer` is not a destination."""


@dataclass(frozen=True)
class CallEnd:
    reason: str
    destination: str | None = None  # set if `reason` is `TRANSFER`


def read_end_request(options: ResponseOptions) -> CallEnd | None:
    """Return the end that a response requests. `transfer` takes precedence over `hang_up`."""
    if options.transfer is not None and options.transfer is not False:
        return CallEnd(TRANSFER, _normalize_destination(options.transfer))
    return CallEnd("bot") if options.hang_up else None


def _normalize_destination(value: object) -> str:
    destination = str(value).strip() if type(value) in (str, int) else ""
    if match := _PHONE_NUMBER_PATTERN.fullmatch(destination):
        destination = re.sub(r"[ ().-]", "", match[1])
    # Rasa renders an empty slot in a response as "None".
    if destination == "None" or not _DESTINATION_PATTERN.fullmatch(destination):
        raise TransferError(
            "The value of `transfer` must be a phone number, a SIP address or an extension, "
            'such as "+12025550100", "sip:desk@example.org" or "200".'
        )
    return destination
