"""One voice for replies, with its memory cache and its optional disk cache."""

import logging
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Container
from typing import Generic, TypeVar

import numpy as np

from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.text.replies.ssml import is_ssml, to_plain_text
from rasa_audio_intent.text.values.cardinals import NUMBER_WORDS
from rasa_audio_intent.tts.base import InputRejectedError, SynthesisRequest, Synthesizer
from rasa_audio_intent.tts.cached_synthesizer import CachedSynthesizer

logger = logging.getLogger(__name__)

_MEMORY_CACHE_SENTENCES = 128
# At its normal speed, Piper slurs a syllable of some numbers.
_VALUE_SPEED = 0.8
_NUMBER_RUN_PATTERN = re.compile(r"\b(?:(?:{})\b[ ,-]*){{2}}".format("|".join(NUMBER_WORDS)), re.IGNORECASE)


SynthesizerType = TypeVar("SynthesizerType", bound=Synthesizer)


class ReplyVoice(Generic[SynthesizerType]):
    """Speaks with the synthesizer's first voice. Only `static_sentences` are written to the disk cache.

    Any other sentence may contain a caller's personal data.
    """

    def __init__(
        self,
        create_synthesizer: Callable[[], SynthesizerType],
        cache: Cache,
        language: str,
        static_sentences: Container[str],
        pinned_sentences: Container[str],
    ) -> None:
        self._create_synthesizer = create_synthesizer
        self._cache = cache
        self._language = language
        self._static_sentences = static_sentences
        self._pinned_sentences = pinned_sentences  # never evicted from the memory cache
        self.synthesizer: SynthesizerType | None = None
        self._recent_speech: OrderedDict[str, np.ndarray] = OrderedDict()
        self._memory_cache_lock = threading.Lock()

    def load_synthesizer(self) -> SynthesizerType:
        synthesizer = self.synthesizer = self.synthesizer or self._create_synthesizer()
        return synthesizer

    def get_recent_speech(self, sentence: str) -> np.ndarray | None:
        """Read the memory cache, which is fast enough for the event loop."""
        with self._memory_cache_lock:
            if sentence in self._recent_speech:
                self._recent_speech.move_to_end(sentence)
            return self._recent_speech.get(sentence)

    def get_cached_speech(self, sentence: str) -> np.ndarray | None:
        """Read the memory cache, then the disk cache. No request is sent."""
        samples, synthesizer = self.get_recent_speech(sentence), self.synthesizer
        if samples is None and synthesizer and sentence in self._static_sentences:
            request = self._create_request(synthesizer, sentence)
            if (samples := CachedSynthesizer(synthesizer, self._cache).get_cached_speech(request)) is not None:
                self._put_recent_speech(sentence, samples)
        return samples

    def synthesize_sentence(self, sentence: str) -> np.ndarray:
        synthesizer = self.load_synthesizer()
        if (samples := self.get_cached_speech(sentence)) is not None:
            return samples
        request = self._create_request(synthesizer, sentence)
        try:
            samples = synthesizer.synthesize_speech(request)
        except InputRejectedError as error:
            if not request.is_ssml:
                raise
            logger.warning(f"{error} The reply is spoken without its SSML. Check that the engine supports its tags.")
            samples = self.synthesize_sentence(to_plain_text(sentence, self._language))
        else:
            if sentence in self._static_sentences:
                CachedSynthesizer(synthesizer, self._cache).try_cache_speech(request, samples)
        self._put_recent_speech(sentence, samples)
        return samples

    def _create_request(self, synthesizer: Synthesizer, sentence: str) -> SynthesisRequest:
        if is_ssml(sentence) and synthesizer.name == "polly":
            return SynthesisRequest(sentence, synthesizer.voices[0], is_ssml=True)
        text = to_plain_text(sentence, self._language)
        has_value = synthesizer.name == "piper" and _NUMBER_RUN_PATTERN.search(text)
        return SynthesisRequest(text, synthesizer.voices[0], _VALUE_SPEED if has_value else 1.0)

    def _put_recent_speech(self, sentence: str, samples: np.ndarray) -> None:
        with self._memory_cache_lock:
            self._recent_speech[sentence] = samples
            if len(self._recent_speech) > _MEMORY_CACHE_SENTENCES:
                del self._recent_speech[next(key for key in self._recent_speech if key not in self._pinned_sentences)]
