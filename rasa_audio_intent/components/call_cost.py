"""Estimates the CPU usage of one call, for this machine and this bot, before any call has been measured."""

import timeit
from statistics import fmean

from rasa.core.processor import MessageProcessor

from rasa_audio_intent.asr.silence_padding import SILENCE_PREFIX_PATH
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.components.agent import parse_clip
from rasa_audio_intent.components.graph_context import get_vocabulary

_TURN_INTERVAL_SECONDS = 10.0
# The CPU time of a turn and its audio stream, in parses of the reference sentence: a base, and a part for each word of
# the bot's mean example. Both are rough estimates from the CPU usage in `benchmarks.call_load`.
_BASE_PARSE_COUNT, _PARSE_COUNT_PER_WORD = 2.0, 0.5
_REPETITION_COUNT = 2  # the first parse also fills caches


def estimate_cores_per_call(processor: MessageProcessor) -> float:
    """Time the parse of a short sentence in the calling thread, which must not be running an event loop."""
    durations = timeit.repeat(
        lambda: parse_clip(processor, AudioClip.from_file(SILENCE_PREFIX_PATH)), number=1, repeat=_REPETITION_COUNT
    )
    word_count = fmean([len(example.text.split()) for example in get_vocabulary(processor).examples] or [1])
    return min(durations) * (_BASE_PARSE_COUNT + _PARSE_COUNT_PER_WORD * word_count) / _TURN_INTERVAL_SECONDS
