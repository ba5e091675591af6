"""Voice activity detection and trimming. Training and inference share this code, so that their inputs match."""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.silero import load_silero_session

WINDOW_SAMPLES = 512
WINDOW_SECONDS = WINDOW_SAMPLES / SAMPLE_RATE_HZ
_CONTEXT_SAMPLES = 64
_STATE_SHAPE = (1, 1, 128)

# About -70 dB: below any microphone's speech, above digital silence and dither.
_SILENT_PEAK = 3e-4
_NORMALIZED_PEAK = 0.5
# The VAD needs warm-up input, and detects a word at the very start of a clip late.
_WARM_UP_WINDOWS = 4
_SPEECH_THRESHOLD = 0.3
_MARGIN_WINDOWS = 8
_FRAME_SAMPLES = 256
_BACKGROUND_GAIN = 0.7


class VoiceActivityDetector:
    """Computes Silero's speech probability for each window of a stream."""

    def __init__(self) -> None:
        self._hidden_state = self._cell_state = np.zeros(_STATE_SHAPE, np.float32)
        self._buffered_samples = np.zeros(_CONTEXT_SAMPLES, np.float32)

    def process_audio(self, samples: np.ndarray) -> np.ndarray:
        """Return one probability for each window that `samples` completes. The remainder is buffered."""
        stream = np.concatenate([self._buffered_samples, samples], dtype=np.float32)
        window_count = (len(stream) - _CONTEXT_SAMPLES) // WINDOW_SAMPLES
        self._buffered_samples = stream[window_count * WINDOW_SAMPLES :]
        if not window_count:
            return np.empty(0, np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(stream, _CONTEXT_SAMPLES + WINDOW_SAMPLES)
        inputs = {"input": windows[::WINDOW_SAMPLES].copy(), "h": self._hidden_state, "c": self._cell_state}
        probabilities, self._hidden_state, self._cell_state = load_silero_session().run(None, inputs)
        return probabilities.ravel()


@dataclass(frozen=True, eq=False)
class TrimmedSpeech:
    """A peak-normalized clip without leading silence, trailing silence and long pauses."""

    samples: np.ndarray = field(repr=False)  # empty for silence
    # The VAD misses some short words, so this value alone must not reject a clip.
    max_speech_probability: float

    @property
    def duration_seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE_HZ

    @property
    def is_silent(self) -> bool:
        return not len(self.samples)


def extract_speech(samples: np.ndarray) -> TrimmedSpeech:
    centered = samples - samples.mean() if len(samples) else samples
    peak = float(np.abs(centered).max(initial=0))
    if peak < _SILENT_PEAK:
        return TrimmedSpeech(samples[:0], 0.0)
    warm_up_samples = _WARM_UP_WINDOWS * WINDOW_SAMPLES
    padded = np.pad(
        centered * (_NORMALIZED_PEAK / peak), (warm_up_samples, warm_up_samples + -len(samples) % WINDOW_SAMPLES)
    )
    probabilities = VoiceActivityDetector().process_audio(padded)
    max_speech_probability = float(probabilities.max())
    is_voiced = probabilities >= min(_SPEECH_THRESHOLD, max_speech_probability / 2)
    is_padding = np.ones(len(padded), bool)
    is_padding[warm_up_samples : warm_up_samples + len(samples)] = False
    keep_mask = (_dilate_mask(is_voiced, _MARGIN_WINDOWS) & ~is_padding) | _dilate_mask(is_voiced, _WARM_UP_WINDOWS)
    # Restore the margins of a tightly cropped clip: Whisper drops a consonant at the very start of the audio.
    if sample_count := (keep_mask & is_padding).sum():
        padded[keep_mask & is_padding] = _generate_background_noise(
            padded[warm_up_samples:][: max(len(samples), _FRAME_SAMPLES)], sample_count
        )
    return TrimmedSpeech(padded[keep_mask].astype(np.float32), max_speech_probability)


def _dilate_mask(is_voiced: np.ndarray, radius_windows: int) -> np.ndarray:
    """Return, for each sample, whether a voiced window lies within `radius_windows`."""
    is_near = np.convolve(is_voiced, np.ones(2 * radius_windows + 1))[radius_windows:-radius_windows] > 0
    # Not `np.repeat`, which copies one element at a time.
    return np.broadcast_to(is_near[:, None], (len(is_near), WINDOW_SAMPLES)).flatten()


def _generate_background_noise(samples: np.ndarray, sample_count: int) -> np.ndarray:
    """Generate `sample_count` samples of noise with the spectrum of the lowest-energy tenth of `samples`."""
    frames = samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    low_energy_frames = frames[np.argsort(np.square(frames).sum(1))[: max(1, len(frames) // 10)]]
    window = np.hanning(_FRAME_SAMPLES)
    spectrum = np.sqrt(np.square(np.abs(fft.rfft(low_energy_frames * window))).mean(0) / np.square(window).sum())
    noise = np.random.default_rng(0).standard_normal(sample_count + _FRAME_SAMPLES - 1)
    return _BACKGROUND_GAIN * np.convolve(noise, fft.fftshift(fft.irfft(spectrum)) * window, "valid")
