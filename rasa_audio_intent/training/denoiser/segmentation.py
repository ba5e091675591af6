"""Splits recordings into segments of a typical utterance length, at the energy minima between words."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ

MAX_SEGMENT_SAMPLES = int(2.8 * SAMPLE_RATE_HZ)
_MIN_SEGMENT_SAMPLES = int(0.3 * SAMPLE_RATE_HZ)
# A recording up to this length is already a single word or phrase.
_MAX_UNSPLIT_SAMPLES = int(1.5 * SAMPLE_RATE_HZ)
_SEGMENTS_PER_SECOND = 8
_FRAME_SAMPLES = SAMPLE_RATE_HZ // 100
_SMOOTHING_FRAMES, _LOCAL_MINIMUM_WINDOW_FRAMES = 5, 31


def sample_segments(clips: Sequence[np.ndarray], max_segment_count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return overlapping views of `clips`, sorted by length."""
    lengths = np.array([len(clip) for clip in clips])
    segment_count = min(max_segment_count, -(-_SEGMENTS_PER_SECOND * lengths.sum() // SAMPLE_RATE_HZ))
    segment_counts = rng.multinomial(segment_count, lengths / lengths.sum())
    return sorted(
        (
            segment
            for clip, segment_count in zip(clips, segment_counts)
            if segment_count
            for segment in _sample_clip_segments(clip, segment_count, rng)
        ),
        key=len,
    )


def _sample_clip_segments(clip: np.ndarray, segment_count: int, rng: np.random.Generator) -> list[np.ndarray]:
    if len(clip) <= _MAX_UNSPLIT_SAMPLES:
        return [clip] * segment_count
    frames = clip[: len(clip) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    energy = ndimage.uniform_filter1d(np.einsum("ij,ij->i", frames, frames), _SMOOTHING_FRAMES)
    is_local_minimum = energy == ndimage.minimum_filter1d(energy, _LOCAL_MINIMUM_WINDOW_FRAMES)
    # Every frame of digital silence is a local minimum, and would otherwise supply most of the boundaries.
    is_local_minimum[1:-1] &= ~(is_local_minimum[:-2] & is_local_minimum[2:])
    boundaries = np.r_[0, np.flatnonzero(is_local_minimum) * _FRAME_SAMPLES, len(clip)]
    starts = rng.choice(boundaries[boundaries <= len(clip) - _MIN_SEGMENT_SAMPLES], segment_count)
    target_lengths = _MIN_SEGMENT_SAMPLES + rng.beta(1, 2, segment_count) * (MAX_SEGMENT_SAMPLES - _MIN_SEGMENT_SAMPLES)
    ends = boundaries[np.searchsorted(boundaries, np.minimum(starts + target_lengths, len(clip)))]
    return [clip[start : min(end, start + MAX_SEGMENT_SAMPLES)] for start, end in zip(starts, ends)]
