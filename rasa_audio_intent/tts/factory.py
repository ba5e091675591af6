"""Selects the synthesizer for the bank, with the fallback from Polly to Piper."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache, compute_digest
from rasa_audio_intent.tts.base import UnreachableError
from rasa_audio_intent.tts.cached_synthesizer import CachedSynthesizer
from rasa_audio_intent.tts.piper import DEFAULT_VOICES, PiperSynthesizer, fetch_voice, get_default_voices, is_path
from rasa_audio_intent.tts.polly import PollySynthesizer

logger = logging.getLogger(__name__)

# The jobs of one training run share the outcome of a failure, so Polly is not retried for this long after it.
RETRY_POLLY_SECONDS = 60.0
_MARKER_NAMESPACE = "polly-marker-v1"

_polly_synthesizers: dict[Options, PollySynthesizer] = {}
_polly_failure_times: dict[Options, float] = {}

Result = TypeVar("Result")


def run_with_synthesizer(options: Options, job: Callable[[CachedSynthesizer], Result]) -> Result:
    """Run `job` with the configured synthesizer. If Polly is unreachable, `job` is restarted with Piper.

    `job` must read its voices from its argument's `synthesizer.voices`, which differ between Polly and Piper.
    """
    cache = Cache(options.cache_dir)
    if options.synthesizer == "piper":
        return job(CachedSynthesizer(PiperSynthesizer(options.language_code, options.voices), cache))
    if options not in _polly_failure_times or time.monotonic() - _polly_failure_times[options] >= RETRY_POLLY_SECONDS:
        try:
            polly = _polly_synthesizers.get(options) or _polly_synthesizers.setdefault(
                options, PollySynthesizer(options)
            )
            result = job(CachedSynthesizer(polly, cache))
        except UnreachableError as error:
            _handle_polly_outage(options, error)
        else:
            _polly_failure_times.pop(options, None)
            return result
    return job(CachedSynthesizer(PiperSynthesizer(options.language_code), cache))


def compute_synthesis_fingerprint(options: Options) -> object:
    """Return a JSON value that changes whenever retraining would synthesize different speech.

    Every training run calls this first.
    """
    if options.synthesizer == "piper":
        piper = PiperSynthesizer(options.language_code, options.voices)
        return [piper.get_voice_identity(voice) for voice in piper.voices]
    _polly_failure_times.clear()
    # Rasa caches a bank under the fingerprint computed before training. Each fallback generates a new marker, so a
    # bank of Piper's speech is never reused; a success keeps the marker, so its bank is. A lost marker is regenerated.
    return (
        Cache(options.cache_dir)
        .get_or_compute(_MARKER_NAMESPACE, _compute_marker_key(options), secrets.token_bytes)
        .hex()
    )


def fetch_voices(options: Options, extra_voices: Iterable[str] = ()) -> None:
    """Download the Piper voices that `options` may use, and `extra_voices`. Polly is not called."""
    if options.synthesizer == "piper":
        voices = options.voices or get_default_voices(options.language_code)
    else:
        # Replies fall back to the first voice even if training does not.
        voices = DEFAULT_VOICES.get(options.language_code, ())[: None if options.polly_fallback else 1]
    for voice in (*voices, *extra_voices):
        if not is_path(voice):
            fetch_voice(voice)


def _handle_polly_outage(options: Options, error: UnreachableError) -> None:
    # A boto3 client that was created without credentials never reloads them.
    _polly_synthesizers.pop(options, None)
    if not options.polly_fallback:
        raise error
    if options not in _polly_failure_times:
        logger.warning(
            f"{error} Falling back to Piper; the next training run retries Polly. "
            "Set `polly_fallback: false` to make this an error."
        )
    Cache(options.cache_dir).put_entry(_MARKER_NAMESPACE, _compute_marker_key(options), secrets.token_bytes())
    _polly_failure_times[options] = time.monotonic()


def _compute_marker_key(options: Options) -> str:
    # The key excludes the language, which Rasa does not pass to a fingerprint.
    return compute_digest(options.voices, options.polly_engine, options.polly_region)
