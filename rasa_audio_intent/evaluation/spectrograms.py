"""Plots spectrograms of the denoiser's input and output."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import signal

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ

_RANGE_DB = 70


def save_spectrograms(clips: Mapping[str, np.ndarray], path: Path) -> None:
    """Write a PNG with one titled panel per clip, on a common dB scale. All `clips` must have the same length."""
    spectra = {title: signal.stft(np.pad(samples, (0, 512)), nperseg=512)[2] for title, samples in clips.items()}
    levels = {title: 20 * np.log10(np.abs(spectrum) + 1e-9) for title, spectrum in spectra.items()}
    max_level_db = max(level.max() for level in levels.values())
    figure = Figure(figsize=(10, 2.5 * len(clips)), constrained_layout=True)
    panels = figure.subplots(len(clips), sharex=True)
    for panel, (title, level) in zip(panels, levels.items()):
        extent = (0, len(clips[title]) / SAMPLE_RATE_HZ, 0, SAMPLE_RATE_HZ / 2000)
        image = panel.imshow(
            level - max_level_db, "magma", origin="lower", aspect="auto", extent=extent, vmin=-_RANGE_DB, vmax=0
        )
        panel.set(title=title, ylabel="kHz")
    panels[-1].set_xlabel("seconds")
    figure.colorbar(image, ax=panels, label="dB")
    figure.savefig(path, format="png")
