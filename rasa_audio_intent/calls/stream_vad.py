"""Keeps the VAD sensitive over a whole call."""

from collections import deque

import numpy as np

from rasa_audio_intent.audio.vad import WINDOW_SAMPLES, VoiceActivityDetector

_RESET_INTERVAL_WINDOWS = 62  # two seconds
_IDLE_WINDOWS = 5
_IDLE_THRESHOLD = 0.1


class StreamVad:
    """Resets Silero's state periodically, because after long noise or music it assigns low probabilities to speech."""

    def __init__(self) -> None:
        self._vad = VoiceActivityDetector()
        self._window_count = 0  # since the last reset
        self._idle_windows: deque[np.ndarray] = deque(maxlen=_IDLE_WINDOWS)

    def process_audio(self, samples: np.ndarray) -> np.ndarray:
        """Return the speech probability of each window. `samples` must consist of whole windows."""
        probabilities = self._vad.process_audio(samples)
        for window, probability in zip(samples.reshape(-1, WINDOW_SAMPLES), probabilities):
            if probability < _IDLE_THRESHOLD:
                self._idle_windows.append(window)
            else:
                self._idle_windows.clear()
        self._window_count += len(probabilities)
        if self._window_count >= _RESET_INTERVAL_WINDOWS and len(self._idle_windows) == _IDLE_WINDOWS:
            self._vad, self._window_count = VoiceActivityDetector(), 0
            # Without warm-up input, the VAD would detect a word that starts now late.
            self._vad.process_audio(np.concatenate(self._idle_windows))
        return probabilities
