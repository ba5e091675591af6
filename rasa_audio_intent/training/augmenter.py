"""Source clips and their deterministic augmentation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rasa_audio_intent.audio.augmentation import augment_waveform
from rasa_audio_intent.audio.noise import list_audio_files, read_audio_directory
from rasa_audio_intent.audio.vad import extract_speech
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import compute_digest, compute_file_digest

# Increment it when the output of `augment_waveform` or `extract_speech` changes.
_PREPROCESSING_VERSION = 3
# The conditions that consecutive rows cycle through, for each value of `train_on`.
_CONDITIONS = {
    "clean": ("clean",),
    "noisy": ("clean", "noisy", "noisy"),
    "enhanced": ("clean", "enhanced", "enhanced"),
    "mixed": ("clean", "noisy", "enhanced"),
}


@dataclass(frozen=True)
class SourceClip:
    """The synthesized or recorded audio of one example, before augmentation."""

    example_index: int
    voice: str
    key: str  # hexadecimal digest that changes whenever the audio does
    augmentation_count: int
    read_samples: Callable[[], np.ndarray] = field(compare=False, repr=False)
    is_recorded: bool = False


class Augmenter:
    """Generates identical rows for the same source clip and options."""

    def __init__(self, options: Options) -> None:
        self._noise_directory = options.noise_dir
        self._conditions = _CONDITIONS[options.train_on]
        self._denoiser = None
        if "enhanced" in self._conditions:
            from rasa_audio_intent.audio.denoiser import Denoiser

            self._denoiser = Denoiser()
        noise_digest = self._noise_directory and compute_file_digest(*list_audio_files(self._noise_directory))
        self.identity = compute_digest(
            _PREPROCESSING_VERSION, self._conditions, noise_digest, self._denoiser and self._denoiser.identity
        )

    def generate_rows(self, source_clip: SourceClip) -> Iterator[np.ndarray]:
        """Yield `source_clip.augmentation_count` augmented waveforms, each trimmed by `extract_speech`."""
        samples, rng = source_clip.read_samples(), np.random.default_rng(int(source_clip.key, 16))
        condition_offset = rng.integers(len(self._conditions))
        for row_index in range(source_clip.augmentation_count):
            condition = self._conditions[(condition_offset + row_index) % len(self._conditions)]
            # The unmodified recording is the most valuable row, so it is always included.
            if source_clip.is_recorded and row_index == 0:
                augmented = samples
            else:
                augmented = augment_waveform(samples, rng, condition != "clean", [samples], self._noise_clips)
            if self._denoiser and condition == "enhanced":
                augmented = self._denoiser.enhance_audio(augmented)
            yield extract_speech(augmented).samples

    @cached_property
    def _noise_clips(self) -> list[np.ndarray]:
        return read_audio_directory(self._noise_directory) if self._noise_directory else []
