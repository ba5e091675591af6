"""Converts headerless PCM, as used by telephony and speech services."""

import audioop

import numpy as np

from rasa_audio_intent.errors import AudioError, format_suggestion

_SAMPLE_BYTES = {"s16le": 2, "f32le": 4, "mulaw": 1, "alaw": 1}
_G711_DECODERS = {"mulaw": audioop.ulaw2lin, "alaw": audioop.alaw2lin}
_G711_ENCODERS = {"mulaw": audioop.lin2ulaw, "alaw": audioop.lin2alaw}
_FULL_SCALE = 32768


def get_sample_bytes(encoding: str) -> int:
    if encoding not in _SAMPLE_BYTES:
        raise AudioError(f"Unknown PCM encoding {encoding!r}. {format_suggestion(encoding, _SAMPLE_BYTES)}")
    return _SAMPLE_BYTES[encoding]


def from_pcm_bytes(data: bytes, encoding: str = "s16le") -> np.ndarray:
    if encoding == "f32le":
        return np.frombuffer(data, "<f4")
    linear_pcm = _G711_DECODERS[encoding](data, 2) if encoding in _G711_DECODERS else data
    return np.frombuffer(linear_pcm, "<i2").astype(np.float32) / _FULL_SCALE


def to_pcm_bytes(samples: np.ndarray, encoding: str = "s16le") -> bytes:
    """Encode as `s16le`, `mulaw` or `alaw`."""
    linear_pcm = np.clip(np.rint(samples * _FULL_SCALE), -_FULL_SCALE, _FULL_SCALE - 1).astype("<i2").tobytes()
    return linear_pcm if encoding == "s16le" else _G711_ENCODERS[encoding](linear_pcm, 2)
