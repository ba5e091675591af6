"""Runs a trained denoiser on clips of any length, without torch."""

from pathlib import Path

import numpy as np

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.noise import compute_power
from rasa_audio_intent.errors import ModelError, OptionError
from rasa_audio_intent.runtime.cache import compute_digest, compute_file_digest
from rasa_audio_intent.runtime.onnx_model import OnnxModel

MODEL_FILE = "denoiser.onnx"
MODEL_FORMAT = "rasa_audio_intent.denoiser/1"

# Every network's input length is a multiple of the stride, and its receptive field lies within the context.
STRIDE_SAMPLES = 2048
CONTEXT_SAMPLES = 14 * STRIDE_SAMPLES
BLOCK_SAMPLES = 240 * STRIDE_SAMPLES
# The filterbank's hop. Its first frame has no predecessor to overlap with, so a clip is left-padded by one hop.
HOP_SAMPLES = 256

# At this SNR the noise harms less than its removal, so noise is mixed back to this level or left in place.
_CLEAN_SNR_DB = 20.0
# The network takes a word without margins for noise: it removes half of those of 0.25 s, and few from 0.5 s.
_MIN_SAMPLE_COUNT = SAMPLE_RATE_HZ // 2
# A fraction of the input masks the network's artifacts, which cause Whisper errors in long sentences.
DEFAULT_MIX_BACK = 0.2


def get_model_path(model: str | Path | None) -> Path:
    """Resolve `model`: an output directory of `train-denoiser`, an ONNX file, or None for the bundled weights."""
    path = Path(__file__).parent if model is None else Path(model).expanduser()
    model_path = path / MODEL_FILE if path.is_dir() else path
    if not model_path.is_file():
        raise ModelError(
            f"There is no denoiser at {model_path}. Pass the output directory of `rasa-audio train-denoiser`."
        )
    return model_path


class Denoiser:
    """Thread-safe. `mix_back` is the minimum fraction of the input in the output; 0 disables mixing back."""

    def __init__(self, model: str | Path | None = None, mix_back: float = 0.0) -> None:
        if isinstance(mix_back, bool) or not isinstance(mix_back, int | float) or not 0 <= mix_back <= 1:
            raise OptionError(f"Option 'mix_back' must be a number from 0 to 1, not {mix_back!r}.")
        self.model_path = get_model_path(model)
        self.mix_back = mix_back
        self._model = OnnxModel(self.model_path)
        if self._model.metadata.get("format") != MODEL_FORMAT:
            raise ModelError(
                f"{self.model_path} is a model of another type or version. Train one with `rasa-audio train-denoiser`."
            )
        self.identity = compute_digest(compute_file_digest(self.model_path), mix_back, _CLEAN_SNR_DB)

    def enhance_audio(self, samples: np.ndarray) -> np.ndarray:
        """Return denoised audio of the same length, or `samples` itself if it is already clean or too short."""
        if len(samples) < _MIN_SAMPLE_COUNT or not samples.any():
            return samples
        centered = samples - samples.mean()
        speech = self.separate_speech(centered)
        noise = centered - speech
        tolerable_noise_gain = (compute_power(speech) / compute_power(noise)) ** 0.5 * 10 ** (-_CLEAN_SNR_DB / 20)
        if tolerable_noise_gain >= 1:
            return samples
        return speech + np.float32(max(self.mix_back, tolerable_noise_gain)) * noise if self.mix_back else speech

    def separate_speech(self, samples: np.ndarray) -> np.ndarray:
        """Return the network's output. Blocks overlap by its receptive field, so the result equals a single pass."""
        rms = np.float32(np.sqrt(compute_power(samples)))
        padded = np.pad(samples / rms, (HOP_SAMPLES, -(HOP_SAMPLES + len(samples)) % STRIDE_SAMPLES))
        blocks = []
        for start in range(0, len(padded), BLOCK_SAMPLES):
            left_context_length = min(start, CONTEXT_SAMPLES)
            block = padded[None, start - left_context_length : start + BLOCK_SAMPLES + CONTEXT_SAMPLES].astype(
                np.float32
            )
            blocks.append(
                self._model.run({"input": block})[0][0, left_context_length : left_context_length + BLOCK_SAMPLES]
            )
        return np.concatenate(blocks)[HOP_SAMPLES : HOP_SAMPLES + len(samples)] * rms
