"""Measures how long a call has been idle."""

from rasa_audio_intent.calls.clock import get_time


class SilenceTimer:
    """Expires by received audio or by the wall clock, whichever is first: some clients send nothing during silence."""

    def __init__(self, default_timeout_seconds: float) -> None:
        self._default_timeout_seconds = default_timeout_seconds
        self.next_answer_timeout_seconds: float | None = None  # replaces the default while it is set
        self.silence_count = 0  # consecutive timeouts
        self.reset_timer()

    @property
    def is_expired(self) -> bool:
        idle_seconds = max(self._audio_seconds, get_time() - self._start_time)
        return idle_seconds >= (self.next_answer_timeout_seconds or self._default_timeout_seconds)

    def reset_timer(self) -> None:
        self._start_time, self._audio_seconds = get_time(), 0.0

    def record_answer(self) -> None:
        self.silence_count, self.next_answer_timeout_seconds = 0, None

    def add_audio(self, duration_seconds: float) -> None:
        self._audio_seconds += duration_seconds
