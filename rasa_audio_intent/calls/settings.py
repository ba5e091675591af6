"""The settings that all call channels share. docs/calls.md describes the keys."""

from pydantic import BaseModel, Field


class CallSettings(BaseModel):
    voice: str | None = None
    interruptions: bool = True  # enables barge-in
    end_silence_ms: int | None = Field(None, ge=200, le=5000)  # None: the partial parse selects the timeout
    silence_timeout_seconds: float = Field(10, gt=0)
    max_silences: int = Field(3, ge=0)
    max_calls: int = Field(30, ge=1)
    max_call_minutes: float = Field(60, gt=0)
    max_turns_per_minute: int = Field(60, ge=1)
    dtmf_timeout_seconds: float = Field(3, gt=0)  # between two keys of one entry
    hold_on_timeout_seconds: float = Field(60, gt=0)  # the silence timeout after "hold on"
    holding_delay_seconds: float = Field(1.5, gt=0)
    drain_timeout_seconds: float = Field(25, ge=0)
    capture_directory: str | None = None  # None: no turn is stored
    capture_days: float = Field(7, gt=0)
    # None selects the phrase of the model's language.
    holding_phrase: str | None = None
    apology_phrase: str | None = None
    hold_on_phrase: str | None = None
    failure_phrase: str | None = None
