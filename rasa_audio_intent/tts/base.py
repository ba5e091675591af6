"""The interface of a speech synthesizer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rasa_audio_intent.errors import SynthesisError


class UnreachableError(SynthesisError):
    """A speech service has no credentials or cannot be reached over the network."""


class RateLimitError(SynthesisError):
    """A request could not be sent in time without exceeding the service's quota."""


class InputRejectedError(SynthesisError):
    """A speech service rejected the text or the SSML of one request."""


@dataclass(frozen=True)
class SynthesisRequest:
    text: str
    voice: str
    speed: float = 1.0  # one of the synthesizer's `speeds`; 1.2 is 20% faster
    is_ssml: bool = False  # only Polly accepts SSML


class Synthesizer(Protocol):
    name: str  # a value of `Options.synthesizer`
    voices: tuple[str, ...]
    thread_count: int  # the maximum useful number of concurrent `synthesize_speech` calls
    speeds: tuple[float, ...]  # the speeds at which a short example is synthesized; the first is the default

    def get_voice_identity(self, voice: str) -> str:
        """Return a digest of everything that determines the output of `voice`, for cache keys."""

    def prepare_batch(self, requests: list[SynthesisRequest]) -> None:
        """Receive the uncached `requests` of a batch before they are synthesized."""

    def synthesize_speech(self, request: SynthesisRequest) -> np.ndarray:
        """Return 16 kHz mono samples, which are empty if the text has nothing to pronounce."""
