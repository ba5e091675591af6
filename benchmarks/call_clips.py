"""Labeled clips for fitting: words, phrases and line noise from the training calls, and recorded noise."""

import argparse
import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.denoiser_sounds import sample_nonsilent_noise
from rasa_audio_intent.audio.augmentation import simulate_telephone_channel
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.noise import (
    generate_babble,
    generate_random_noise,
    list_audio_files,
    mix_noise,
    read_audio_directory,
)
from rasa_audio_intent.text.spoken_form import MAX_COMMAND_WORDS

SAMPLES_PER_MILLISECOND = SAMPLE_RATE_HZ // 1000
NON_SPEECH_TEXTS = ("", "[noise]", "[cough]", "[noise] [noise]")
MAX_PADDING_SAMPLES = 6000
BABBLE_SOURCE_COUNT = 24
# A segment is split into words where its power is WORD_RANGE_DB below the peak for MIN_PAUSE_FRAMES.
FRAME_SAMPLES = 160
WORD_RANGE_DB = 28
MIN_PAUSE_FRAMES = 7
MIN_WORD_FRAMES, MAX_WORD_FRAMES = 16, 90
WORD_MARGIN_FRAMES = 4


@dataclass(frozen=True)
class CallSegment:
    text: str  # empty for line noise
    samples: np.ndarray = field(repr=False)


def get_material_directory(parser: argparse.ArgumentParser) -> Path:
    data_directory = parser.parse_args().suites / "material"
    if not (data_directory / "calls.csv").is_file():
        parser.error(f"there is no calls.csv in {data_directory}. Pass `--suites` a directory that has material/calls.")
    return data_directory


def read_call_segments(data_directory: Path) -> Iterator[CallSegment]:
    """Yield each transcribed segment of calls.csv, and each turn without speech. Partial transcripts are skipped."""
    for row in csv.DictReader((data_directory / "calls.csv").read_text().splitlines()):
        samples = AudioClip.from_file(data_directory / row["path"], 120).samples
        segments = json.loads(row["segments"])
        if all(text in NON_SPEECH_TEXTS for *_, text in segments):
            yield CallSegment("", samples)
        for offset_ms, duration_ms, text in segments:
            if text and not set(text) & set("[<~"):
                start, end = np.array([offset_ms - 50, offset_ms + duration_ms + 50]) * SAMPLES_PER_MILLISECOND
                yield CallSegment(text, samples[max(start, 0) : end])


def split_words(segment: CallSegment) -> list[CallSegment]:
    """Return the words of a segment that has a pause after each one, as dictated digits do, or else an empty list."""
    words = segment.text.split()
    frames = segment.samples[: len(segment.samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    power = ndimage.uniform_filter1d(np.square(frames).mean(1), 3)
    is_active = np.pad(power > power.max() * 10 ** (-WORD_RANGE_DB / 10), MIN_PAUSE_FRAMES)
    is_active = ndimage.binary_closing(is_active, np.ones(MIN_PAUSE_FRAMES))[MIN_PAUSE_FRAMES:-MIN_PAUSE_FRAMES]
    spans = [(span.start, span.stop) for (span,) in ndimage.find_objects(ndimage.label(is_active)[0])]
    if len(spans) != len(words) or not all(MIN_WORD_FRAMES <= end - start <= MAX_WORD_FRAMES for start, end in spans):
        return []
    return [
        CallSegment(word, frames[max(start - WORD_MARGIN_FRAMES, 0) : end + WORD_MARGIN_FRAMES].ravel())
        for word, (start, end) in zip(words, spans)
    ]


def group_short_segments(segments: list[CallSegment]) -> dict[str, list[CallSegment]]:
    words = [word for segment in segments if " " in segment.text for word in split_words(segment)]
    segments_by_text = defaultdict(list)
    for segment in (*words, *segments):
        if 0 < len(segment.text.split()) <= MAX_COMMAND_WORDS:
            segments_by_text[segment.text].append(segment)
    return segments_by_text


class ClipGenerator:
    def __init__(self, data_directory: Path) -> None:
        self.rng = np.random.default_rng(0)
        self._noises = read_audio_directory(data_directory / "noise")
        # `generate_babble` reverses them again.
        self._babble_sources = [
            AudioClip.from_file(path, 60).samples[::-1]
            for path in list_audio_files(data_directory / "speech")[:BABBLE_SOURCE_COUNT]
        ]

    def generate_speech_clip(self, segment: CallSegment, is_noisy: bool) -> AudioClip:
        """Pad `segment`, and add noise at an SNR of 40 dB, or from 0 to 8 dB if `is_noisy`."""
        samples = np.pad(segment.samples, self.rng.integers(MAX_PADDING_SAMPLES, size=2))
        if self.rng.random() < 0.4:
            background = generate_babble(self._babble_sources, len(samples), self.rng)
        else:
            background = sample_nonsilent_noise(self._noises, len(samples), self.rng)
        snr_db = self.rng.uniform(0, 8) if is_noisy else 40
        return AudioClip(simulate_telephone_channel(mix_noise(samples, background, snr_db)))

    def generate_noise_clip(self) -> AudioClip:
        length = self.rng.choice([16_000, 24_000, 48_000, 80_000])
        if self.rng.random() < 0.85:
            noise = sample_nonsilent_noise(self._noises, length, self.rng)
        else:
            noise = generate_random_noise(length, self.rng).astype(np.float32) / 9
        return AudioClip(simulate_telephone_channel(noise) if self.rng.random() < 0.3 else noise)
