"""Lists the pauses of a recorded turn at which the endpointer consults the partial parse."""

from dataclasses import dataclass

from benchmarks.turn_taking.parser import CachedParser
from benchmarks.turn_taking.recordings import FRAME_SAMPLES, RecordedTurn
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.calls.backend import AudioParse
from rasa_audio_intent.calls.endpointing import Endpointer, EndpointerConfig
from rasa_audio_intent.calls.speech_input import EARLY_PARSE_SECONDS, PAUSE_SECONDS, get_min_timeout_seconds

_MAX_PAUSE_SECONDS = 2.8


@dataclass(frozen=True)
class Pause:
    result: AudioParse  # of the speech before it
    duration_seconds: float  # infinite after the last speech
    min_timeout_seconds: float
    start_seconds: float  # relative to the end of the turn's speech


def list_pauses(turn: RecordedTurn, parser: CachedParser) -> list[Pause]:
    stream, speech_end_seconds = turn.build_stream()
    endpointer, pauses = Endpointer(EndpointerConfig(_MAX_PAUSE_SECONDS, PAUSE_SECONDS, EARLY_PARSE_SECONDS)), []
    for offset in range(0, len(stream), FRAME_SAMPLES):
        clip, silence_seconds = endpointer.partial_clip, endpointer.trailing_silence_seconds
        segments = endpointer.process_audio(stream[offset : offset + FRAME_SAMPLES])
        is_final = any(segment.is_final for segment in segments) or offset + FRAME_SAMPLES >= len(stream)
        if not clip or (endpointer.partial_clip is clip and not is_final):
            continue
        if silence_seconds >= (min_seconds := get_min_timeout_seconds(clip)):
            start_seconds = offset / SAMPLE_RATE_HZ - silence_seconds - speech_end_seconds
            duration_seconds = float("inf") if is_final else silence_seconds
            pauses.append(Pause(parser.parse_clip(clip, turn.context), duration_seconds, min_seconds, start_seconds))
    return pauses
