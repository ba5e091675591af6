"""Resamples a live stream."""

import av
import numpy as np

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ


class StreamResampler:
    """Resamples to 16 kHz with FFmpeg, whose latency on telephone audio is 2 ms; soxr's stream has up to 115 ms."""

    def __init__(self, source_rate_hz: int) -> None:
        self.source_rate_hz = source_rate_hz
        self._resampler = av.AudioResampler(format="flt", layout="mono", rate=SAMPLE_RATE_HZ)

    def process_audio(self, samples: np.ndarray) -> np.ndarray:
        if self.source_rate_hz == SAMPLE_RATE_HZ or not len(samples):
            return samples
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = self.source_rate_hz
        return np.concatenate(
            [samples[:0], *(output_frame.to_ndarray()[0] for output_frame in self._resampler.resample(frame))]
        )


class ResamplingBuffer:
    """Queues a stream's samples, and resamples them to 16 kHz only when they are read.

    Each call of the resampler releases the GIL several times, and then waits for any thread that has taken it.
    """

    def __init__(self) -> None:
        self._resampler = StreamResampler(SAMPLE_RATE_HZ)
        self._source_frames: list[np.ndarray] = []
        self._source_sample_count = 0
        self._samples = np.empty(0, np.float32)

    def __len__(self) -> int:
        """The sample count at 16 kHz. Until the next read, it may include the resampler's latency."""
        return len(self._samples) + self._source_sample_count * SAMPLE_RATE_HZ // self._resampler.source_rate_hz

    def append_samples(self, samples: np.ndarray, sample_rate_hz: int) -> None:
        if sample_rate_hz != self._resampler.source_rate_hz:
            self._resample_frames()
            self._resampler = StreamResampler(sample_rate_hz)
        if len(samples):
            self._source_frames.append(samples)
            self._source_sample_count += len(samples)

    def read_samples(self, max_count: int, block_size: int = 1) -> np.ndarray:
        """Remove and return up to `max_count` samples, in whole blocks of `block_size`."""
        self._resample_frames()
        count = min(max_count, len(self._samples)) // block_size * block_size
        samples, self._samples = self._samples[:count], self._samples[count:]
        return samples

    def _resample_frames(self) -> None:
        if self._source_frames:
            resampled = self._resampler.process_audio(np.concatenate(self._source_frames, dtype=np.float32))
            self._samples = np.concatenate([self._samples, resampled])
            self._source_frames, self._source_sample_count = [], 0
