"""Memoizes the results for one clip, so that the components of a pipeline share them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.vad import TrimmedSpeech, extract_speech

Result = TypeVar("Result")


class ClipAnalysis:
    def __init__(self, clip: AudioClip) -> None:
        self.clip = clip
        self._results: dict[Hashable, Any] = {}

    def replace_clip(self, clip: AudioClip) -> None:
        self.clip = clip
        self.clear_results()

    def clear_results(self) -> None:
        self._results.clear()

    def discard_result(self, key: Hashable) -> None:
        self._results.pop(key, None)

    def get_or_compute(self, key: Hashable, compute_result: Callable[[], Result]) -> Result:
        if key not in self._results:
            self._results[key] = compute_result()
        return self._results[key]

    def get_result(self, key: Hashable) -> Any:
        """Return None if the result has not been computed."""
        return self._results.get(key)

    @property
    def speech(self) -> TrimmedSpeech:
        return self.get_or_compute("speech", lambda: extract_speech(self.clip.samples))
