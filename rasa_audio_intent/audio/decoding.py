"""Decodes files and raw PCM to 16 kHz mono samples, and enforces the limits on duration, rate and channels."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import BinaryIO

import av
import numpy as np
import soxr

from rasa_audio_intent.audio.container import read_frames
from rasa_audio_intent.audio.pcm import from_pcm_bytes, get_sample_bytes
from rasa_audio_intent.errors import AudioError, AudioLimitError

SAMPLE_RATE_HZ = 16_000
MIN_SAMPLE_RATE_HZ = 4_000
MAX_SAMPLE_RATE_HZ = 192_000
MAX_CHANNELS = 8

# Lossy encoders pad the end, which must not make a clip of exactly the maximum duration exceed it.
_PADDING_SECONDS = 0.2
# Each format change creates a new resampler.
_MAX_FORMAT_CHANGES = 100
_MIN_SUM_POWER_RATIO = 0.25
_BLOCK_SAMPLES = 1 << 16
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def decode_file(file: BinaryIO, max_seconds: float) -> np.ndarray:
    segments: list[np.ndarray] = []
    with closing(read_frames(file, max_seconds)) as frames:
        # Concatenated files can change format in mid-stream.
        for (sample_rate, channel_count, _), segment_frames in groupby(
            _limit_duration(max_seconds, frames), _get_frame_format
        ):
            _check_layout(sample_rate, channel_count)
            if len(segments) > _MAX_FORMAT_CHANGES:
                raise AudioError(f"The audio is damaged: its format changes more than {_MAX_FORMAT_CHANGES} times.")
            segments.append(_convert_to_mono(_join_frames(segment_frames), sample_rate, channel_count))
    return _require_samples(np.concatenate([np.empty(0, np.float32), *segments]))


def decode_pcm(data: bytes, sample_rate: int, channel_count: int, encoding: str, max_seconds: float) -> np.ndarray:
    _check_layout(sample_rate, channel_count)
    frame_bytes = get_sample_bytes(encoding) * channel_count
    if len(data) % frame_bytes:
        raise AudioError(f"{len(data)} bytes are not an integer number of {channel_count}-channel {encoding} frames.")
    _check_duration(len(data) / frame_bytes / sample_rate, max_seconds)
    return _require_samples(
        _convert_to_mono([from_pcm_bytes(data, encoding).reshape(-1, channel_count)], sample_rate, channel_count)
    )


def resample_audio(samples: np.ndarray, source_rate_hz: float, target_rate_hz: float) -> np.ndarray:
    return samples if source_rate_hz == target_rate_hz else soxr.resample(samples, source_rate_hz, target_rate_hz)


def _limit_duration(max_seconds: float, frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    # The duration in the header may be missing or wrong, so the limit is checked on the decoded frames.
    duration_seconds = 0.0
    for frame in frames:
        duration_seconds += frame.samples / max(frame.sample_rate, MIN_SAMPLE_RATE_HZ)
        _check_duration(duration_seconds, max_seconds)
        yield frame


def _get_frame_format(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _join_frames(frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    """Yield (samples, channels) float32 blocks. FFmpeg joins the frames: converting each costs more than decoding."""
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        fifo.write(frame)
        if block := fifo.read(_BLOCK_SAMPLES):
            yield _convert_to_float32(block)
    if block := fifo.read():
        yield _convert_to_float32(block)


def _convert_to_float32(block: av.AudioFrame) -> np.ndarray:
    dtype, channel_count = np.dtype(_SAMPLE_TYPES[block.format.packed.name]), block.layout.nb_channels
    # Planes are accessed by index, because PyAV's list of planes reads out of bounds at 8 channels.
    planes = [
        av.audio.plane.AudioPlane(block, index) for index in range(channel_count if block.format.is_planar else 1)
    ]
    plane_sample_count = block.samples * channel_count // len(planes)
    samples = np.stack(
        [np.frombuffer(memoryview(plane), dtype, plane_sample_count) for plane in planes], axis=1
    ).reshape(-1, channel_count)
    if dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    return samples.astype(np.float32) / np.float32(2 ** (8 * dtype.itemsize - 1)) - (dtype.kind == "u")


def _convert_to_mono(blocks: Iterable[np.ndarray], sample_rate: int, channel_count: int) -> np.ndarray:
    # Resampling by block keeps memory use independent of the file's sample rate.
    if sample_rate != SAMPLE_RATE_HZ:
        resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE_HZ, channel_count)
        blocks = [
            *map(resampler.resample_chunk, blocks),
            resampler.resample_chunk(np.empty((0, channel_count), "f"), last=True),
        ]
    samples = np.concatenate([np.empty((0, channel_count), np.float32), *blocks])
    peak = float(np.abs(samples).max(initial=0))
    if not np.isfinite(peak):
        raise AudioError("The audio is damaged: some samples are not finite numbers.")
    samples /= max(1.0, peak)
    if channel_count == 1 or not samples.size:
        return samples[:, 0]
    channel_samples = np.ascontiguousarray(samples.T)
    # Variances, because a DC offset does not cancel with the speech.
    variances, mono = channel_samples.var(axis=1), channel_samples.mean(axis=0)
    # The sum is weaker than the loudest channel only if channels are in opposite phase.
    is_canceled = channel_count**2 * mono.var() < _MIN_SUM_POWER_RATIO * variances.max()
    return channel_samples[variances.argmax()] if is_canceled else mono


def _require_samples(samples: np.ndarray) -> np.ndarray:
    if not samples.size:
        raise AudioError("The audio has no samples.")
    return samples


def _check_layout(sample_rate: int, channel_count: int) -> None:
    if not MIN_SAMPLE_RATE_HZ <= sample_rate <= MAX_SAMPLE_RATE_HZ:
        raise AudioLimitError(
            f"The sample rate is {sample_rate} Hz; it must be from {MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ} Hz."
        )
    if not 1 <= channel_count <= MAX_CHANNELS:
        raise AudioLimitError(f"The audio has {channel_count} channels; it must have from 1 to {MAX_CHANNELS}.")


def _check_duration(duration_seconds: float, max_seconds: float) -> None:
    if duration_seconds > max_seconds + _PADDING_SECONDS:
        raise AudioLimitError(f"The audio is longer than {max_seconds:g} seconds. Send one utterance at a time.")
