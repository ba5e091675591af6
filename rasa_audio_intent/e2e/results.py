"""What the bot did in a test conversation, and the rules that compare it with the expectations."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from rasa_audio_intent.calls.backend import Parse
from rasa_audio_intent.e2e.cases import (
    BOT,
    SLOT_WAS_NOT_SET,
    SLOT_WAS_SET,
    UTTER,
    ConversationCase,
    Exchange,
    Expectation,
    SlotValue,
)
from rasa_audio_intent.e2e.reader import CaseFileError
from rasa_audio_intent.errors import format_suggestion


@dataclass(frozen=True)
class Response:
    name: str | None  # None unless the response is from the domain
    text: str


@dataclass
class Observation:
    """All that happened between one input of the caller and the next."""

    parses: list[Parse] = field(default_factory=list)  # of the turns, and of the utterances that were ignored
    responses: list[Response] = field(default_factory=list)
    slot_events: list[tuple[str, Any]] = field(default_factory=list)  # (name, value)
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ExchangeResult:
    exchange: Exchange
    observation: Observation

    @property
    def unmet_expectations(self) -> list[Expectation]:
        return [expectation for expectation in self.exchange.expectations if not is_met(expectation, self.observation)]

    @property
    def is_passed(self) -> bool:
        return not (self.unmet_expectations or self.observation.errors)


@dataclass(frozen=True)
class CaseOutcome:
    case: ConversationCase
    voice: str
    exchange_results: list[ExchangeResult]  # up to and including the first failure
    call_seconds: float  # simulated time
    elapsed_seconds: float

    @property
    def is_passed(self) -> bool:
        return self.exchange_results[-1].is_passed


def is_met(expectation: Expectation, observation: Observation) -> bool:
    """As in Rasa Pro, the order of a turn's responses and any further responses are not checked."""
    if expectation.type == BOT:
        return _fold_text(expectation.value) in (_fold_text(response.text) for response in observation.responses)
    if expectation.type == UTTER:
        return expectation.value in _expand_names(response.name for response in observation.responses if response.name)
    values = (value for name, value in observation.slot_events if name == expectation.value)
    return any(_matches_value(expectation.slot_value, value) for value in values) == (expectation.type == SLOT_WAS_SET)


def check_names(case: ConversationCase, response_names: Collection[str], slot_names: Collection[str]) -> None:
    """Raise `CaseFileError` for a name that the domain lacks: a misspelled `slot_was_not_set` would always pass."""
    names_by_type = {UTTER: _expand_names(response_names), SLOT_WAS_SET: slot_names, SLOT_WAS_NOT_SET: slot_names}
    expectations = [Expectation(SLOT_WAS_SET, name, case.line_number) for name in case.initial_slots]
    for expectation in expectations + [entry for exchange in case.exchanges for entry in exchange.expectations]:
        if expectation.type != BOT and expectation.value not in (names := names_by_type[expectation.type]):
            noun = "response" if expectation.type == UTTER else "slot"
            message = f"the domain has no {noun} {expectation.value!r}. {format_suggestion(expectation.value, names)}"
            raise CaseFileError(case.path, expectation.line_number, message)


def _expand_names(response_names: Iterable[str]) -> set[str]:
    """`utter_faq` stands for any `utter_faq/...`."""
    return {alias for name in response_names for alias in (name, name.partition("/")[0])}


def _matches_value(expected: SlotValue | None, actual: Any) -> bool:
    if expected is None:
        return actual is not None
    if isinstance(actual, str):
        return expected.value is not None and _fold_text(actual) == _fold_text(expected.text)
    return bool(actual == expected.value)


def _fold_text(text: str) -> str:
    """Speech has no letter case, and editors replace apostrophes."""
    return " ".join(normalize("NFKC", text).casefold().replace("’", "'").split())
