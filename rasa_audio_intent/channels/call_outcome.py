"""What a telephone provider must do with a call after the bot's connection has closed."""

from dataclasses import dataclass

from rasa_audio_intent.calls.ending import TRANSFER, CallEnd

ENDED, REFUSED, FAILED, UNKNOWN = "ended", "refused", "failed", "unknown"


@dataclass(frozen=True)
class CallOutcome:
    status: str  # `TRANSFER`, or one of the four above
    destination: str = ""

    @classmethod
    def from_call_end(cls, call_end: CallEnd) -> "CallOutcome":
        if call_end.destination:
            return cls(TRANSFER, call_end.destination)
        return cls(FAILED if call_end.reason in ("error", "shutdown") else ENDED)

    @classmethod
    def from_text(cls, text: str) -> "CallOutcome":
        return cls(*text.split(":", 1))

    def to_text(self) -> str:
        """Return a form that a dialplan can split with `CUT`."""
        return f"{self.status}:{self.destination}" if self.destination else self.status
