"""The interface of every value format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from rasa_audio_intent.text.values.lexer import Lexemes


class ValueState(str, Enum):
    COMPLETE = "complete"
    EXTENSIBLE = "extensible"  # valid, but more words could change it: "two hundred"
    INCOMPLETE = "incomplete"  # the start of a valid value: seven of ten digits
    INVALID = "invalid"

    @property
    def is_valid(self) -> bool:
        return self in (ValueState.COMPLETE, ValueState.EXTENSIBLE)


@dataclass(frozen=True)
class ValueMatch:
    start: int  # character offset in the transcript
    end: int
    written_form: str
    state: ValueState = ValueState.COMPLETE


@dataclass(frozen=True)
class ValueReading:
    """The value that starts at a given lexeme."""

    end_index: int  # the index of the lexeme after it
    written_form: str
    state: ValueState = ValueState.COMPLETE


class ValueFormat(ABC):
    """Converts the values of an open-ended entity between their spoken and their written form."""

    def find_values(self, lexemes: Lexemes, is_expected: bool = False) -> Iterator[ValueMatch]:
        """Yield the values in `lexemes`, in order.

        `is_expected` means that the bot asked for such a value. Bare and partial values then match too.
        """
        index = 0
        while index < len(lexemes):
            if reading := self.read_value(lexemes, index, is_expected):
                start = lexemes[index].start - (
                    reading.written_form[:1] == "-" and lexemes[index].separator[-1:] == "-"
                )
                if reading.state.is_valid or is_expected:
                    yield ValueMatch(start, lexemes[reading.end_index - 1].end, reading.written_form, reading.state)
                index = reading.end_index
            else:
                index += 1

    @abstractmethod
    def read_value(self, lexemes: Lexemes, index: int, is_expected: bool) -> ValueReading | None:
        """Return the value that starts at `index`, if there is one."""

    @abstractmethod
    def to_spoken_form(self, written_form: str) -> str:
        """Return the English words for a value of this format."""
