"""Detects the start and the end of each utterance in an audio stream."""

import math
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rasa_audio_intent.audio.clip import MAX_UTTERANCE_SECONDS, AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.resampling import ResamplingBuffer
from rasa_audio_intent.audio.vad import WINDOW_SAMPLES, WINDOW_SECONDS
from rasa_audio_intent.calls.stream_vad import StreamVad

_MAX_SEGMENT_WINDOWS = int(MAX_UTTERANCE_SECONDS / WINDOW_SECONDS)
# Latency does not matter between segments, and the VAD is cheaper on larger batches.
_SILENCE_BATCH_SAMPLES = 4 * WINDOW_SAMPLES
# Shorter than a word and its pause, so that it delays no segment of speech.
_LONG_BATCH_SAMPLES = 10 * WINDOW_SAMPLES
_BLOCK_SAMPLES = 128


@dataclass(frozen=True)
class EndpointerConfig:
    end_silence_seconds: float  # the trailing silence that finalizes a segment, unless `set_timeout` replaces it
    max_pause_seconds: float = 0.25  # caps the trailing silence that yields a partial segment
    # The trailing silence at which the clip of a partial segment is cut. None cuts it when the segment is yielded.
    early_clip_seconds: float | None = None
    max_noise_silence_seconds: float = 0.5  # caps the trailing silence after which a sound that is no word is dropped
    pre_roll_windows: int = 12

    # Thresholds on the VAD's speech probability.
    high_speech_threshold: float = 0.6
    onset_threshold: float = 0.3
    offset_threshold: float = 0.15
    # The VAD misses some short words. So a short energy burst that reaches this probability is a segment too,
    # and the classifier decides whether it is a word.
    short_word_threshold: float = 0.03
    short_word_windows: range = range(4, 48)
    # After a pause in an utterance, such a burst must also reach this fraction of the utterance's peak power.
    short_word_peak_ratio: float = 0.03
    # The speech probability stays high briefly after the signal ends. This hangover counts as trailing silence.
    max_hangover_samples: int = 6 * WINDOW_SAMPLES

    # The noise floor is the minimum window power of the last two seconds. The ratios are power ratios.
    noise_floor_windows: int = 62
    high_energy_floor_ratio: float = 16
    min_high_energy_power: float = 1e-6
    audible_floor_ratio: float = 2
    audible_peak_ratio: float = 1e-3


@dataclass(frozen=True)
class Segment:
    """A partial or final utterance. If no speech follows a partial segment, the final one has the same `clip`."""

    clip: AudioClip
    is_final: bool


@dataclass
class _SegmentState:
    is_voiced: bool = False
    is_inaudible_speech: bool = False  # the VAD has outlasted its hangover, so this is speech in noise and no pause
    high_speech_window_count: int = 0
    high_energy_window_count: int = 0
    max_speech_probability: float = 0.0
    peak_power: float = 0.0
    trailing_silence_samples: int = 0
    early_clip: AudioClip | None = None
    partial_clip: AudioClip | None = None  # `early_clip`, once the silence after it is a pause
    clip_tail_samples: int = 0  # the trailing silence in `early_clip`
    timeout_samples: float | None = None  # applies to `partial_clip` only
    utterance_cache: dict[Hashable, Any] = field(default_factory=dict)
    burst_window_count: int = 0  # the windows that resemble a short word, since the last voiced window


class Endpointer:
    def __init__(self, config: EndpointerConfig) -> None:
        self._config = config
        self._end_silence_samples = config.end_silence_seconds * SAMPLE_RATE_HZ
        self._pause_samples = min(config.max_pause_seconds, config.end_silence_seconds / 2) * SAMPLE_RATE_HZ
        self._early_clip_samples = SAMPLE_RATE_HZ * (config.early_clip_seconds or np.inf)
        self._vad = StreamVad()
        self._pending_samples = ResamplingBuffer()
        self._windows: list[np.ndarray] = []
        self._window_powers: deque[float] = deque(maxlen=config.noise_floor_windows)
        self._state: _SegmentState | None = None  # None between segments

    @property
    def is_in_speech(self) -> bool:
        return self._state is not None and self._state.is_voiced

    @property
    def high_speech_seconds(self) -> float:
        """The duration of the open segment's windows that reach `high_speech_threshold`."""
        return self._state.high_speech_window_count * WINDOW_SECONDS if self._state else 0.0

    @property
    def early_clip(self) -> AudioClip | None:
        """The clip that becomes `partial_clip` if the current silence lasts. Most such silences are within a word."""
        return self._state.early_clip if self._state else None

    @property
    def partial_clip(self) -> AudioClip | None:
        """The clip of the latest partial segment, until speech follows it or it is finalized."""
        return self._state.partial_clip if self._state else None

    @property
    def clip_tail_seconds(self) -> float:
        """The trailing silence that `partial_clip` contains."""
        return self._state.clip_tail_samples / SAMPLE_RATE_HZ if self._state else 0.0

    @property
    def trailing_silence_seconds(self) -> float:
        return self._count_silence_samples(self._state) / SAMPLE_RATE_HZ if self._state else 0.0

    @property
    def segment_seconds(self) -> float:
        """The duration of the open segment, including its pre-roll."""
        return len(self._windows) * WINDOW_SECONDS

    def build_open_clip(self) -> AudioClip:
        """Return the open segment so far. It may end within a word."""
        assert self._state
        return AudioClip(self.get_segment_samples(), utterance_cache=self._state.utterance_cache)

    def get_segment_samples(self) -> np.ndarray:
        """Return the samples of the open segment, including its pre-roll."""
        return np.concatenate(self._windows)

    def process_audio(
        self, samples: np.ndarray, sample_rate_hz: int = SAMPLE_RATE_HZ, is_batched: bool = False
    ) -> list[Segment]:
        """Append `samples` to the stream. Return the partial and final segments that they complete.

        `is_batched` saves CPU time. It delays `early_clip` and `high_speech_seconds`, but no segment.
        """
        self._pending_samples.append_samples(samples, sample_rate_hz)
        segments = []
        while len(self._pending_samples) >= (sample_count := self._count_batch_samples(is_batched)):
            segments += self._process_pending_samples(sample_count)
        return segments + self._check_timeout()

    def add_gap(self, duration_seconds: float) -> list[Segment]:
        """Count time in which the client sent no audio as trailing silence. Return the segments that it completes."""
        segments = self._process_pending_samples(len(self._pending_samples))
        if not self._state:
            return segments
        self._state.trailing_silence_samples += round(duration_seconds * SAMPLE_RATE_HZ)
        return segments + (self._detect_pause(self._state) or self._check_timeout())

    def set_timeout(self, timeout_seconds: float) -> list[Segment]:
        """Set the trailing silence that finalizes `partial_clip`. Return the final segment if it has elapsed."""
        if self._state:
            self._state.timeout_samples = timeout_seconds * SAMPLE_RATE_HZ
        return self._check_timeout()

    def extend_partial_clip(self) -> list[Segment]:
        """Return a partial segment that replaces `partial_clip` and contains all the trailing silence so far."""
        if not self._state:
            return []
        self._state.early_clip = self._state.partial_clip = None
        return self._detect_pause(self._state)

    def flush_stream(self) -> list[Segment]:
        """Finalize the open segment without waiting for trailing silence, because the stream has stopped."""
        return self._process_pending_samples(len(self._pending_samples)) + self._finalize_segment()

    def discard_segment(self) -> None:
        """Discard the open segment, except for the pre-roll of the next one."""
        self._state = None
        self._keep_last_windows(self._config.pre_roll_windows)

    def _count_batch_samples(self, is_batched: bool) -> int:
        if not (state := self._state):
            return _LONG_BATCH_SAMPLES if is_batched else _SILENCE_BATCH_SAMPLES
        if not (is_batched and state.is_voiced):
            return WINDOW_SAMPLES
        if state.partial_clip:
            return _SILENCE_BATCH_SAMPLES
        window_count_to_pause = math.ceil((self._pause_samples - state.trailing_silence_samples) / WINDOW_SAMPLES)
        return max(1, window_count_to_pause) * WINDOW_SAMPLES

    def _process_pending_samples(self, max_sample_count: int) -> list[Segment]:
        if not len(samples := self._pending_samples.read_samples(max_sample_count, WINDOW_SAMPLES)):
            return []
        windows = samples.reshape(-1, WINDOW_SAMPLES)
        blocks = (windows - windows.mean(axis=1, keepdims=True)).reshape(len(windows), -1, _BLOCK_SAMPLES)
        block_powers = np.square(blocks).mean(axis=2)
        powers, probabilities = block_powers.mean(axis=1), self._vad.process_audio(samples)
        features = zip(windows, block_powers, powers.tolist(), probabilities.tolist())
        return [segment for window_features in features for segment in self._process_window(*window_features)]

    def _process_window(
        self, window: np.ndarray, block_powers: np.ndarray, power: float, probability: float
    ) -> list[Segment]:
        config = self._config
        self._windows.append(window)
        self._window_powers.append(power)
        noise_floor = min(self._window_powers)
        is_high_energy = power > max(noise_floor * config.high_energy_floor_ratio, config.min_high_energy_power)
        is_voiced = probability >= (config.offset_threshold if self.is_in_speech else config.onset_threshold)
        if not (self._state or is_voiced or is_high_energy):
            self.discard_segment()
            return []

        state = self._state = self._state or _SegmentState()
        state.max_speech_probability = max(state.max_speech_probability, probability)
        state.high_speech_window_count += probability >= config.high_speech_threshold
        state.high_energy_window_count += is_high_energy
        state.trailing_silence_samples += WINDOW_SAMPLES
        if is_voiced and not state.is_voiced:
            state.is_voiced, state.peak_power, state.trailing_silence_samples = True, 0.0, 0
            state.early_clip = state.partial_clip = None
        is_burst = (
            is_high_energy
            and state.partial_clip is not None
            and probability >= config.short_word_threshold
            and power >= state.peak_power * config.short_word_peak_ratio
        )
        state.burst_window_count = 0 if is_voiced else state.burst_window_count + is_burst
        is_short_word = is_burst and state.burst_window_count in config.short_word_windows
        if is_voiced or is_short_word or (is_high_energy and not state.is_voiced):
            self._extend_segment(state, block_powers, noise_floor, probability)
        if not state.is_voiced:
            self._keep_last_windows(config.pre_roll_windows + config.short_word_windows.stop)
        return self._detect_endpoint(state)

    def _extend_segment(
        self, state: _SegmentState, block_powers: np.ndarray, noise_floor: float, probability: float
    ) -> None:
        config = self._config
        state.peak_power = max(state.peak_power, self._window_powers[-1])
        threshold = max(state.peak_power * config.audible_peak_ratio, noise_floor * config.audible_floor_ratio)
        exceeds_hangover = state.is_inaudible_speech or state.trailing_silence_samples > config.max_hangover_samples
        state.is_inaudible_speech = False
        if len(audible_indices := np.flatnonzero(block_powers > threshold)):
            state.trailing_silence_samples = WINDOW_SAMPLES - (int(audible_indices[-1]) + 1) * _BLOCK_SAMPLES
            state.early_clip = state.partial_clip = None
        elif probability >= config.high_speech_threshold and exceeds_hangover:
            state.is_inaudible_speech = True
            state.trailing_silence_samples = min(config.max_hangover_samples, round(self._pause_samples) - 1)
            state.early_clip = state.partial_clip = None

    def _detect_endpoint(self, state: _SegmentState) -> list[Segment]:
        if len(self._windows) >= _MAX_SEGMENT_WINDOWS:
            state.early_clip = state.partial_clip = None
            return self._finalize_segment()
        if state.trailing_silence_samples >= self._get_timeout_samples(state):
            return self._finalize_segment()
        return self._detect_pause(state)

    def _detect_pause(self, state: _SegmentState) -> list[Segment]:
        if state.partial_clip or not self._is_speech_candidate(state):
            return []
        is_pause = state.trailing_silence_samples >= self._pause_samples
        # The end of speech in noise is known only from the VAD, whose hangover is no silence.
        is_early = state.trailing_silence_samples >= self._early_clip_samples and not state.is_inaudible_speech
        if (is_pause or is_early) and not state.early_clip:
            state.early_clip, state.clip_tail_samples = self.build_open_clip(), self._count_silence_samples(state)
        if not (is_pause and state.early_clip):
            return []
        state.partial_clip, state.timeout_samples = state.early_clip, None
        return [Segment(state.partial_clip, is_final=False)]

    def _check_timeout(self) -> list[Segment]:
        # A batch that is not yet full may hold the start of further speech.
        segments = self._process_pending_samples(len(self._pending_samples)) if self._is_timeout_elapsed() else []
        return segments + (self._finalize_segment() if self._is_timeout_elapsed() else [])

    def _is_timeout_elapsed(self) -> bool:
        state = self._state
        return state is not None and self._count_silence_samples(state) >= self._get_timeout_samples(state)

    def _count_silence_samples(self, state: _SegmentState) -> int:
        """An incomplete window counts as silence too. Otherwise the endpoint would be delayed by up to one window."""
        return state.trailing_silence_samples + len(self._pending_samples)

    def _get_timeout_samples(self, state: _SegmentState) -> float:
        if not self._is_speech_candidate(state):
            return min(self._end_silence_samples, self._config.max_noise_silence_seconds * SAMPLE_RATE_HZ)
        return (state.partial_clip and state.timeout_samples) or self._end_silence_samples

    def _finalize_segment(self) -> list[Segment]:
        state = self._state
        if not (state and self._is_speech_candidate(state)):
            self.discard_segment()
            return []
        clip = state.partial_clip or self.build_open_clip()
        self._state = None
        # Only trailing silence may be reused as the pre-roll of the next segment.
        self._keep_last_windows(min(self._config.pre_roll_windows, state.trailing_silence_samples // WINDOW_SAMPLES))
        return [Segment(clip, is_final=True)]

    def _is_speech_candidate(self, state: _SegmentState) -> bool:
        return state.is_voiced or (
            state.high_energy_window_count in self._config.short_word_windows
            and state.max_speech_probability >= self._config.short_word_threshold
        )

    def _keep_last_windows(self, window_count: int) -> None:
        del self._windows[: max(0, len(self._windows) - window_count)]
