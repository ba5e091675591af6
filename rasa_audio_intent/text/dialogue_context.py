"""What the bot has just asked, as far as it predicts the caller's next utterance."""

import re
from dataclasses import dataclass

MAX_DTMF_LENGTH = 64
_SPELLING_REQUEST_PATTERN = re.compile(r"\bspell(?:s|ed|ing|t)?\b|\bletter by letter\b", re.IGNORECASE)


@dataclass(frozen=True)
class Button:
    title: str
    payload: str


@dataclass(frozen=True)
class DtmfRequest:
    """How a keypad entry ends, besides the inter-digit timeout."""

    length: int | None = None
    finish_on_key: str = "#"


@dataclass(frozen=True)
class DialogueContext:
    """The default is the context of a conversation in which nothing has been asked."""

    active_form: str | None = None
    requested_slot: str | None = None
    # From the mappings of the requested slot:
    expected_entities: tuple[str, ...] = ()  # of `from_entity` mappings
    accepts_free_text: bool = False  # whether there is a `from_text` mapping
    required_intents: tuple[str, ...] = ()  # those two fill the slot only under these intents; empty for any intent
    excluded_intents: tuple[str, ...] = ()  # their `not_intent`
    expected_intents: tuple[str, ...] = ()  # of `from_intent` mappings, then of the buttons' payloads
    # From the responses since the caller's last understood turn:
    prompt: str = ""
    buttons: tuple[Button, ...] = ()
    hints: tuple[str, ...] = ()
    dtmf: DtmfRequest | None = None
    is_sensitive: bool = False

    @property
    def is_spelling_requested(self) -> bool:
        return _SPELLING_REQUEST_PATTERN.search(self.prompt) is not None

    @property
    def expected_phrases(self) -> tuple[str, ...]:
        return (*self.hints, *(button.title for button in self.buttons))


EMPTY_CONTEXT = DialogueContext()
