"""The package's only internal audio format: 16 kHz mono float32."""

import io
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ, decode_file, decode_pcm
from rasa_audio_intent.errors import AudioError

MAX_UTTERANCE_SECONDS = 30.0


@dataclass(frozen=True, eq=False)
class AudioClip:
    """An audio clip. `repr` omits the samples, so they never appear in logs."""

    samples: np.ndarray = field(repr=False)  # (n,) float32, from -1 to 1
    # In a call, the clips of one utterance share it: parsing one leaves intermediate results for the next.
    utterance_cache: dict[Hashable, Any] | None = field(default=None, repr=False, kw_only=True)

    @classmethod
    def from_file(cls, path: str | Path, max_seconds: float = MAX_UTTERANCE_SECONDS) -> "AudioClip":
        """Decode a file of any common audio format, regardless of its name."""
        try:
            with Path(path).expanduser().open("rb") as file:
                return cls(decode_file(file, max_seconds))
        except OSError as error:
            raise AudioError(f"Can't read {path}: {error.strerror}.") from error
        except AudioError as error:
            raise type(error)(f"{path}: {error}") from error

    @classmethod
    def from_bytes(cls, data: bytes, max_seconds: float = MAX_UTTERANCE_SECONDS) -> "AudioClip":
        """Decode the contents of an audio file."""
        return cls(decode_file(io.BytesIO(data), max_seconds))

    @classmethod
    def from_pcm(
        cls,
        data: bytes,
        sample_rate: int = SAMPLE_RATE_HZ,
        channels: int = 1,
        encoding: str = "s16le",
        max_seconds: float = MAX_UTTERANCE_SECONDS,
    ) -> "AudioClip":
        """Decode headerless, interleaved samples. `encoding` is `s16le`, `f32le`, `mulaw` or `alaw`."""
        return cls(decode_pcm(data, sample_rate, channels, encoding, max_seconds))

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE_HZ

    def to_bytes(self, file_format: str = "WAV") -> bytes:
        """Encode the clip as a WAV, FLAC, OGG or MP3 file."""
        file = io.BytesIO()
        soundfile.write(file, np.clip(self.samples, -1, 1), SAMPLE_RATE_HZ, format=file_format)
        return file.getvalue()
