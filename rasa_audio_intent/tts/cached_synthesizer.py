"""Caches synthesized speech, so that each request is synthesized only once."""

from collections.abc import Sequence

import numpy as np

from rasa_audio_intent.audio.pcm import from_pcm_bytes, to_pcm_bytes
from rasa_audio_intent.runtime.cache import Cache, compute_digest
from rasa_audio_intent.runtime.concurrency import map_in_threads
from rasa_audio_intent.tts.base import SynthesisRequest, Synthesizer

_CACHE_NAMESPACE = "speech-v1"


class CachedSynthesizer:
    """Wraps a `Synthesizer` with the on-disk cache."""

    def __init__(self, synthesizer: Synthesizer, cache: Cache) -> None:
        self.synthesizer = synthesizer
        self.cache = cache

    def get_cache_key(self, request: SynthesisRequest) -> str:
        text_type = ["ssml"] if request.is_ssml else []
        return compute_digest(
            self.synthesizer.get_voice_identity(request.voice), request.text, request.speed, *text_type
        )

    def get_cached_speech(self, request: SynthesisRequest) -> np.ndarray | None:
        pcm = self.cache.get_entry(_CACHE_NAMESPACE, self.get_cache_key(request))
        return None if pcm is None else from_pcm_bytes(pcm)

    def try_cache_speech(self, request: SynthesisRequest, samples: np.ndarray) -> None:
        self.cache.try_put_entry(_CACHE_NAMESPACE, self.get_cache_key(request), to_pcm_bytes(samples))

    def synthesize_speech(self, request: SynthesisRequest) -> np.ndarray:
        """Return 16 kHz mono samples, which are empty if the text has nothing to pronounce."""
        pcm = self.cache.get_or_compute(
            _CACHE_NAMESPACE,
            self.get_cache_key(request),
            lambda: to_pcm_bytes(self.synthesizer.synthesize_speech(request)),
        )
        return from_pcm_bytes(pcm)

    def fill_cache(self, requests: Sequence[SynthesisRequest]) -> int:
        """Synthesize the uncached `requests` concurrently and return their count."""
        uncached_requests = [
            request
            for request in dict.fromkeys(requests)
            if self.cache.get_entry(_CACHE_NAMESPACE, self.get_cache_key(request)) is None
        ]
        self.synthesizer.prepare_batch(uncached_requests)
        map_in_threads(
            lambda request: len(self.synthesize_speech(request)),
            uncached_requests,
            "Synthesizing examples",
            self.synthesizer.thread_count,
        )
        return len(uncached_requests)
