"""Synthesizes the bot's replies in background threads. If Polly misses its deadline, Piper speaks instead."""

import logging
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from rasa_audio_intent.errors import AudioIntentError, OptionError, SynthesisError
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.runtime.concurrency import get_cpu_count, lower_thread_priority
from rasa_audio_intent.text.replies.reply import convert_reply_to_sentences
from rasa_audio_intent.tts.base import InputRejectedError, RateLimitError, SynthesisRequest
from rasa_audio_intent.tts.circuit_breaker import CircuitBreaker
from rasa_audio_intent.tts.piper import (
    PiperSynthesizer,
    get_default_voices,
    get_local_voice_files,
    is_path,
    is_published_voice_name,
)
from rasa_audio_intent.tts.polly import PollySynthesizer
from rasa_audio_intent.tts.polly_api import MAX_CONNECTIONS, REPLY_POLICY
from rasa_audio_intent.tts.reply_voice import ReplyVoice

logger = logging.getLogger(__name__)

POLLY_DEADLINE_SECONDS = 1.0
POLLY_RETRY_SECONDS = 15.0
_POLLY_VOICE_PATTERN = re.compile(r"[A-Za-z]+|vc-[\da-f]+")
# Synthesis for one call must not delay inference for another: a holding phrase can fill only the former's wait.
_PIPER_EXECUTOR = ThreadPoolExecutor(max(1, get_cpu_count() - 1), "audio-reply", lower_thread_priority)
# A request that hangs keeps its thread until botocore's timeout, so the deadline is awaited in another pool.
_POLLY_EXECUTOR = ThreadPoolExecutor(MAX_CONNECTIONS, thread_name_prefix="audio-polly")
_DEADLINE_EXECUTOR = ThreadPoolExecutor(64, thread_name_prefix="audio-deadline")


def check_voice_name(voice: str | None) -> None:
    """Raise an error if no synthesizer can have `voice`. `ReplySpeaker.warm_up` does the complete check."""
    if voice and is_path(voice):
        get_local_voice_files(voice)
    elif voice and not (is_published_voice_name(voice) or _POLLY_VOICE_PATTERN.fullmatch(voice)):
        raise OptionError(
            f"Option 'voice' is {voice!r}, which is not a voice name. "
            "Use a Piper voice like en_US-john-medium, an .onnx file, or a Polly voice like Joanna."
        )


class ReplySpeaker:
    """Speaks the replies of one model. `responses` are the variants of its domain's responses."""

    def __init__(self, options: Options, responses: Sequence[Mapping[str, Any]] = (), voice: str | None = None) -> None:
        self._options = options = replace(options, voices=(voice,) if voice else options.voices[:1])
        self._responses = responses
        self._templates = [str(response["text"]) for response in responses if response.get("text")]
        self._static_sentences: set[str] = set()
        self._notice_sentences: set[str] = set()
        self._has_static_responses = False
        voice_arguments = Cache(options.cache_dir), options.language, self._static_sentences, self._notice_sentences
        self._piper = ReplyVoice(self._create_piper, *voice_arguments)
        self._polly = ReplyVoice(lambda: PollySynthesizer(options, REPLY_POLICY), *voice_arguments)
        self._polly_breaker = CircuitBreaker(POLLY_RETRY_SECONDS)
        self._has_fallback = True

    @property
    def active_synthesizer(self) -> str:
        """The synthesizer that speaks an uncached sentence now."""
        return "piper" if self._polly_breaker.is_open and self._has_fallback else self._options.synthesizer

    def to_sentences(self, reply: Mapping[str, Any], caller_texts: Iterable[str] = ()) -> list[str]:
        """See `convert_reply_to_sentences`."""
        return convert_reply_to_sentences(reply, self._options.language, self._templates, caller_texts)

    def warm_up(self, extra_texts: Iterable[str] = ()) -> None:
        """Load the voices, and raise `OptionError` or `ModelError` for an invalid one. An outage is only logged.

        The speech of `extra_texts` may be cached on disk, like that of the domain's responses, and stays in memory.
        """
        self._index_static_responses()
        self._notice_sentences.update(
            sentence for text in extra_texts for sentence in self.to_sentences({"text": text})
        )
        self._static_sentences.update(self._notice_sentences)
        if self._options.synthesizer == "piper":
            self._warm_up_piper()
            return
        try:
            self._warm_up_piper()
        except AudioIntentError as error:
            self._has_fallback = False
            logger.warning(f"{error} Replies have no fallback during an outage of Polly.")
        try:
            self._polly.load_synthesizer().check_voices()
        except SynthesisError as error:
            self._record_polly_failure(error)

    def submit_synthesis(self, sentence: str) -> Future[np.ndarray]:
        """Start synthesizing an element of `to_sentences` as 16 kHz samples."""
        is_polly = self._options.synthesizer == "polly"
        if (samples := (self._polly if is_polly else self._piper).get_recent_speech(sentence)) is not None:
            future: Future[np.ndarray] = Future()
            future.set_result(samples)
            return future
        if is_polly:
            return _DEADLINE_EXECUTOR.submit(self._synthesize_with_fallback, sentence, time.monotonic())
        return _PIPER_EXECUTOR.submit(self._synthesize_with_piper, sentence)

    def _synthesize_with_piper(self, sentence: str) -> np.ndarray:
        self._index_static_responses()
        return self._piper.synthesize_sentence(sentence)

    def _synthesize_with_fallback(self, sentence: str, start_time: float) -> np.ndarray:
        self._index_static_responses()
        if (samples := self._polly.get_cached_speech(sentence)) is not None:
            return samples
        if not self._has_fallback:
            return self._synthesize_with_polly(sentence)
        if self._polly_breaker.admit_request():
            request = _POLLY_EXECUTOR.submit(self._synthesize_with_polly, sentence)
            try:
                return request.result(start_time + POLLY_DEADLINE_SECONDS - time.monotonic())
            except futures.TimeoutError:
                # A request that is already running may still succeed, which fills the cache and closes the breaker.
                if not request.cancel():
                    self._record_polly_failure(
                        SynthesisError(f"Polly sent no speech within {POLLY_DEADLINE_SECONDS} s.")
                    )
            except AudioIntentError as error:
                logger.debug(f"{error} Piper speaks this sentence.")
        return _PIPER_EXECUTOR.submit(self._synthesize_with_piper, sentence).result()

    def _synthesize_with_polly(self, sentence: str) -> np.ndarray:
        try:
            samples = self._polly.synthesize_sentence(sentence)
        except AudioIntentError as error:
            if not isinstance(error, RateLimitError | InputRejectedError):
                self._record_polly_failure(error)
            raise
        if self._polly_breaker.record_success():
            logger.info("Polly speaks the replies again.")
        return samples

    def _record_polly_failure(self, error: AudioIntentError) -> None:
        if self._polly.synthesizer:
            self._polly.synthesizer.reset_client()
        if self._polly_breaker.record_failure() and self._has_fallback:
            logger.warning(f"{error} Piper speaks the replies, and Polly is retried every {POLLY_RETRY_SECONDS:g} s.")

    def _create_piper(self) -> PiperSynthesizer:
        options = self._options
        voices = options.voices if options.synthesizer == "piper" else ()
        return PiperSynthesizer(options.language_code, voices or get_default_voices(options.language_code)[:1])

    def _warm_up_piper(self) -> None:
        piper = self._piper.load_synthesizer()
        piper.get_voice_identity(piper.voices[0])
        piper.synthesize_speech(SynthesisRequest("1", piper.voices[0]))

    def _index_static_responses(self) -> None:
        """Converting a large domain is too slow for the event loop, so the first worker thread does it."""
        if not self._has_static_responses:
            self._static_sentences.update(
                [sentence for reply in self._responses for sentence in self.to_sentences(reply)]
            )
            self._has_static_responses = True
