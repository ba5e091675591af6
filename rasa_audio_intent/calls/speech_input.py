"""Segments the caller's audio into utterances, and lets the parse at each pause decide whether one has ended."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rasa_audio_intent.audio.clip import MAX_UTTERANCE_SECONDS, AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.resampling import ResamplingBuffer
from rasa_audio_intent.calls.admission import LOAD_ESTIMATOR
from rasa_audio_intent.calls.backend import AudioParse, DialogueBackend
from rasa_audio_intent.calls.barge_in import get_ignore_reason
from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.completeness import MAX_TIMEOUT_SECONDS, is_doubtful, select_timeout_seconds
from rasa_audio_intent.calls.echo import EchoDetector
from rasa_audio_intent.calls.endpointing import Endpointer, EndpointerConfig, Segment
from rasa_audio_intent.calls.playback import PlaybackPosition
from rasa_audio_intent.runtime.inference_pool import INFERENCE_POOL, Priority
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext

# A shorter sound is more often a cough or a click than a barge-in.
_MIN_BARGE_IN_SECONDS = 0.2
_MAX_UTTERANCE_SAMPLES = int(MAX_UTTERANCE_SECONDS * SAMPLE_RATE_HZ)
_STEP_SECONDS = 0.02  # a larger frame is processed in steps, so that no decision is skipped

PAUSE_SECONDS = 0.15  # the trailing silence that starts a partial parse
EARLY_PARSE_SECONDS = 0.03  # the same, if no other parse is running
# Above this CPU load the server is busy: no parse starts before its pause, and the VAD runs on batches.
_BUSY_LOAD = 0.5
# Callers go on speaking after most shorter pauses, so a busy server parses those only in idle time.
_BUSY_PAUSE_SECONDS = 0.45
# Speech without a pause is parsed at this interval in idle time, so that the final parse has less to do.
_PREFIX_INTERVAL_SECONDS = 2.5
_MIN_PREFIX_SECONDS = 6.0  # a shorter utterance is parsed whole, which is slightly more accurate
# A faint last sound can count as silence, so a short clip with a doubtful parse is parsed again with this much of it.
_FULL_TAIL_SECONDS = 0.25
_MAX_REPARSED_CLIP_SECONDS = 2.0
# The typical duration of a parse. The minimum timeout includes it, because no reply could be sent earlier.
_PARSE_BASE_SECONDS, _PARSE_SECONDS_PER_CLIP_SECOND = 0.04, 0.025
# A longer pause always waits for its parse, so that a slow server does not join separate turns.
_MAX_UNDECIDED_SECONDS = 0.9
# An undetected fragment of echo is followed by more echo within this time.
_MIN_UNCONFIRMED_TIMEOUT_SECONDS = 0.5
_MAX_BACKCHANNEL_TIMEOUT_SECONDS = 0.5  # the reply stays paused for this long

# A shorter gap between frames is a network stall: its audio is still to come.
_MAX_STALL_SECONDS = 1.5
# Replaces that limit after a gap has ended an utterance, because the client then sends no frames during silence.
_MAX_JITTER_SECONDS = 0.3


def get_min_timeout_seconds(clip: AudioClip) -> float:
    """Return the trailing silence at which the parse of `clip` is typically ready."""
    return max(PAUSE_SECONDS, EARLY_PARSE_SECONDS + _PARSE_BASE_SECONDS + _PARSE_SECONDS_PER_CLIP_SECOND * clip.seconds)


@dataclass(frozen=True)
class PendingParse:
    """A clip that has been submitted to the model `model_id`, as an answer in `context`."""

    clip: AudioClip
    model_id: str
    context: DialogueContext
    future: asyncio.Future[AudioParse]
    is_push_to_talk: bool = False
    onset_position: PlaybackPosition | None = None  # of the bot's speech, when the caller's began

    @classmethod
    def submit_clip(cls, clip: AudioClip, context: DialogueContext, backend: DialogueBackend) -> "PendingParse":
        return cls(clip, backend.get_model_id(), context, backend.submit_audio(clip, context))


class SpeechInput:
    """Silence is counted in samples. Speech that resumes before the parse of its pause is ready continues the turn."""

    def __init__(
        self,
        end_silence_ms: int | None,
        echo_detector: EchoDetector,
        backend: DialogueBackend,
        get_playback_position: Callable[[], PlaybackPosition | None],
        is_real_time: bool = True,
    ) -> None:
        """With `end_silence_ms` None, each partial parse selects its timeout."""
        self._is_real_time = is_real_time
        self._is_adaptive = end_silence_ms is None
        self._endpointer = Endpointer(
            EndpointerConfig(MAX_TIMEOUT_SECONDS, PAUSE_SECONDS, EARLY_PARSE_SECONDS)
            if end_silence_ms is None
            else EndpointerConfig(end_silence_ms / 1000)
        )
        self._get_playback_position = get_playback_position
        self._onset_position: PlaybackPosition | None = None
        self._timed_clip: AudioClip | None = None  # the latest partial clip whose timeout has been set
        self._silence_start_time = 0.0  # of the latest partial segment, if its audio has arrived in real time
        self._is_processing_audio = False
        self._gap_seconds = self._uncounted_gap_seconds = 0.0
        self._is_silence_suppressed = False
        self._echo_detector = echo_detector
        self._backend = backend
        self._speculative_parse: PendingParse | None = None
        self._prefix_future: asyncio.Future[AudioParse] | None = None  # it only fills the utterance's cache
        self._parsed_seconds = 0.0  # of the open segment, at its latest pause or prefix
        self._push_to_talk_buffer: ResamplingBuffer | None = None
        self._is_server_busy = False
        self.context = EMPTY_CONTEXT  # the session updates it after each turn
        self.is_caller_speaking = False  # the open segment is confirmed as speech, and is not echo

    @property
    def is_active(self) -> bool:
        """Whether speech is in progress, confirmed or not."""
        return self.is_caller_speaking or self._endpointer.is_in_speech or self._endpointer.partial_clip is not None

    @property
    def is_push_to_talk_active(self) -> bool:
        return self._push_to_talk_buffer is not None

    async def process_audio(self, samples: np.ndarray, sample_rate_hz: int = SAMPLE_RATE_HZ) -> list[PendingParse]:
        """Feed `samples` to the endpointer. Return one pending parse for each finalized segment.

        Wait for the partial parse when the trailing silence is long enough for its result to end the utterance.
        """
        self._gap_seconds = self._uncounted_gap_seconds = 0.0
        if (buffer := self._push_to_talk_buffer) is not None:
            buffer.append_samples(samples, sample_rate_hz)
            return self.start_push_to_talk() if len(buffer) >= _MAX_UTTERANCE_SAMPLES else []
        pending_parses, step_samples = [], round(_STEP_SECONDS * sample_rate_hz)
        self._is_processing_audio = True
        try:
            for offset in range(0, len(samples), step_samples):
                pending_parses += self._process_step(samples[offset : offset + step_samples], sample_rate_hz)
                pending_parses += await self._apply_partial_parse()
        finally:
            self._is_processing_audio = False
        self._is_silence_suppressed &= not pending_parses
        return pending_parses

    async def process_tick(self, elapsed_seconds: float) -> list[PendingParse]:
        """Advance the wall clock, which ends an utterance only if the client has stopped sending frames."""
        self._is_server_busy = LOAD_ESTIMATOR.get_current_load() > _BUSY_LOAD
        if self._is_processing_audio or self.is_push_to_talk_active:
            return []
        self._gap_seconds += elapsed_seconds
        self._uncounted_gap_seconds += elapsed_seconds
        if self._gap_seconds <= (_MAX_JITTER_SECONDS if self._is_silence_suppressed else _MAX_STALL_SECONDS):
            return []
        gap_seconds, self._uncounted_gap_seconds = self._uncounted_gap_seconds, 0.0
        pending_parses = self._filter_segments(self._endpointer.add_gap(gap_seconds))
        pending_parses += await self._apply_partial_parse()
        self._is_silence_suppressed |= bool(pending_parses)
        return pending_parses

    def start_push_to_talk(self) -> list[PendingParse]:
        """Finalize the open utterance. All audio until `finalize_utterance` is the next one, regardless of pauses."""
        pending_parses = self.finalize_utterance()
        self._push_to_talk_buffer, self.is_caller_speaking = ResamplingBuffer(), True
        return pending_parses

    def finalize_paused_utterance(self) -> list[PendingParse]:
        """End an utterance that only waits for its timeout, so that a key or a text cannot precede it."""
        return self.finalize_utterance() if self._endpointer.partial_clip else []

    def finalize_utterance(self) -> list[PendingParse]:
        """End the open utterance without waiting for trailing silence."""
        if (buffer := self._push_to_talk_buffer) is None:
            return self._filter_segments(self._endpointer.flush_stream())
        self._push_to_talk_buffer, self.is_caller_speaking = None, False
        if not len(samples := buffer.read_samples(_MAX_UTTERANCE_SAMPLES)):
            return []
        pending_parse = PendingParse.submit_clip(AudioClip(samples), self.context, self._backend)
        INFERENCE_POOL.promote_job(pending_parse.future, Priority.SPECULATIVE)
        return [replace(pending_parse, is_push_to_talk=True)]

    def _process_step(self, samples: np.ndarray, sample_rate_hz: int) -> list[PendingParse]:
        if not self.is_active:
            self._onset_position, self._parsed_seconds = self._get_playback_position(), 0.0
        # A late onset would delay a barge-in, and let a yes count that began before the end of its question.
        is_onset_urgent = self._onset_position is not None and not self.is_caller_speaking
        is_batched = self._is_server_busy and not is_onset_urgent
        pending_parses = self._filter_segments(self._endpointer.process_audio(samples, sample_rate_hz, is_batched))
        if (partial := self._speculative_parse) and partial.clip is not self._endpointer.early_clip:
            partial.future.cancel()  # The caller has resumed speaking, so this parse is obsolete.
        if not self.is_caller_speaking and self._endpointer.high_speech_seconds >= _MIN_BARGE_IN_SECONDS:
            if self._echo_detector.is_echo(self._endpointer.get_segment_samples(), get_time()):
                self._endpointer.discard_segment()
            else:
                self.is_caller_speaking = True
        # Unconfirmed speech may be echo, which only the clip of a whole pause reveals.
        if self._is_real_time and self.is_caller_speaking and not is_batched:
            if clip := self._endpointer.early_clip:
                self._submit_clip(clip)
            else:
                self._submit_prefix_if_due()
        return pending_parses

    def _submit_prefix_if_due(self) -> None:
        due_seconds = max(self._parsed_seconds + _PREFIX_INTERVAL_SECONDS, _MIN_PREFIX_SECONDS)
        is_previous_done = not self._prefix_future or self._prefix_future.done()
        if self._endpointer.is_in_speech and self._endpointer.segment_seconds >= due_seconds and is_previous_done:
            self._parsed_seconds = self._endpointer.segment_seconds
            self._prefix_future = self._backend.submit_audio(self._endpointer.build_open_clip(), self.context)

    async def _apply_partial_parse(self) -> list[PendingParse]:
        """Set the timeout of the current pause, once it has lasted for the minimum timeout."""
        partial = self._speculative_parse
        if not (self._is_adaptive and partial):
            return []
        if partial.clip is not self._endpointer.partial_clip or partial.clip is self._timed_clip:
            return []
        min_seconds = get_min_timeout_seconds(partial.clip)
        if self._onset_position and not self.is_caller_speaking:
            min_seconds = max(min_seconds, _MIN_UNCONFIRMED_TIMEOUT_SECONDS)
        is_deferred = self._is_server_busy and not partial.future.done()
        if self._endpointer.trailing_silence_seconds < max(min_seconds, _BUSY_PAUSE_SECONDS * is_deferred):
            return []
        INFERENCE_POOL.promote_job(partial.future, Priority.TURN)
        await asyncio.wait([partial.future], timeout=self._get_wait_seconds(partial))
        # Another task may have changed the segment meanwhile.
        if not partial.future.done() or self._endpointer.partial_clip is not partial.clip:
            return []
        timeout_seconds = 0.0
        if not partial.future.exception():  # Otherwise the turn reports the error.
            timeout_seconds = self._select_timeout_seconds(partial)
        if timeout_seconds > _FULL_TAIL_SECONDS and self._needs_full_tail(partial):
            has_full_tail = self._endpointer.trailing_silence_seconds >= _FULL_TAIL_SECONDS
            return self._filter_segments(self._endpointer.extend_partial_clip()) if has_full_tail else []
        self._timed_clip = partial.clip
        return self._filter_segments(self._endpointer.set_timeout(max(timeout_seconds, min_seconds)))

    def _select_timeout_seconds(self, partial: PendingParse) -> float:
        result = partial.future.result()
        timeout_seconds = select_timeout_seconds(result, partial.context)
        is_unfinished = timeout_seconds == MAX_TIMEOUT_SECONDS
        if not is_unfinished and get_ignore_reason(result.parse, partial.context, self._onset_position):
            return min(timeout_seconds, _MAX_BACKCHANNEL_TIMEOUT_SECONDS)
        return timeout_seconds

    def _needs_full_tail(self, partial: PendingParse) -> bool:
        return (
            self._endpointer.clip_tail_seconds < _FULL_TAIL_SECONDS
            and partial.clip.seconds <= _MAX_REPARSED_CLIP_SECONDS
            and is_doubtful(partial.future.result().parse)
        )

    def _get_wait_seconds(self, partial: PendingParse) -> float | None:
        """Return how long the audio can wait for `partial` without falling behind real time, or None for no limit.

        Waiting for every parse of a long utterance would delay its end by their sum.
        """
        silence_seconds = self._endpointer.trailing_silence_seconds
        if silence_seconds >= _MAX_UNDECIDED_SECONDS:
            return None
        next_step_time = self._silence_start_time + silence_seconds + _STEP_SECONDS
        return max(next_step_time - get_time(), 0.0)

    def _filter_segments(self, segments: list[Segment]) -> list[PendingParse]:
        """Discard echo, and submit each new clip. Return the pending parses of the final segments."""
        pending_parses = []
        for segment in segments:
            is_new = not (self._speculative_parse and self._speculative_parse.clip is segment.clip)
            if is_new and not self.is_caller_speaking and self._echo_detector.is_echo(segment.clip.samples, get_time()):
                self._endpointer.discard_segment()
                break
            if self._prefix_future:
                self._prefix_future.cancel()
            self._parsed_seconds = segment.clip.seconds
            pending_parse = self._submit_clip(segment.clip)
            if segment.is_final or not self._is_server_busy:
                INFERENCE_POOL.promote_job(pending_parse.future, Priority.SPECULATIVE)
            self._silence_start_time = get_time() - self._endpointer.trailing_silence_seconds
            if segment.is_final:
                pending_parses.append(replace(pending_parse, onset_position=self._onset_position))
                self._speculative_parse, self.is_caller_speaking = None, False
        return pending_parses

    def _submit_clip(self, clip: AudioClip) -> PendingParse:
        """Return the parse of `clip`, which replaces that of any earlier clip."""
        if self._speculative_parse and self._speculative_parse.clip is clip:
            return self._speculative_parse
        if self._speculative_parse:
            self._speculative_parse.future.cancel()
        self._speculative_parse = PendingParse.submit_clip(clip, self.context, self._backend)
        return self._speculative_parse
