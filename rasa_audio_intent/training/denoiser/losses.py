"""Distances between the denoiser's output and its target, on waveforms and on power spectrograms."""

import torch
from torch.nn import functional

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.features import get_mel_filters

WINDOW_SAMPLES, HOP_SAMPLES = 400, 160
_ENVELOPE_FRAMES = 38
# Noise that exceeds the speech by this ratio masks it completely, so the envelope is clipped there.
_MAX_ENVELOPE_RATIO = 1 + 10 ** (15 / 20)
_MEL_BANDS = 80
# About 35 dB below the power of a speech band.
_POWER_FLOOR = 3e-3


def compute_error_db(enhanced: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Average each example's MSE in decibels, so that the noisiest do not dominate. The input has unit power."""
    return 10 * torch.log10((enhanced - target).square().mean(dim=1) + 1e-3).mean()


def compute_envelope_loss(enhanced: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """One minus the correlation of third-octave envelopes over 0.4 s where there is speech, as STOI measures it."""
    frequencies_hz = torch.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE_HZ, device=target.device)
    bands = (3 * torch.log2(frequencies_hz / 150)).round() == torch.arange(15, device=target.device)[:, None]
    enhanced_envelopes, target_envelopes = (
        (bands.float() @ power + 1e-6).sqrt().unfold(2, _ENVELOPE_FRAMES, 6).contiguous()
        for power in (enhanced, target)
    )  # (batch, band, window, frame)
    window_energy = target_envelopes.square().mean(dim=(1, 3))
    speech_mask = window_energy > 0.01 * window_energy.amax(dim=1, keepdim=True)
    scaled = enhanced_envelopes * (
        target_envelopes.norm(dim=3, keepdim=True) / enhanced_envelopes.norm(dim=3, keepdim=True)
    )
    enhanced_envelopes = torch.minimum(scaled, _MAX_ENVELOPE_RATIO * target_envelopes)
    centered = (envelopes - envelopes.mean(dim=3, keepdim=True) for envelopes in (enhanced_envelopes, target_envelopes))
    correlation = functional.cosine_similarity(*centered, dim=3, eps=1e-3).mean(dim=1)
    return 1 - (correlation * speech_mask).sum() / speech_mask.sum()


def compute_log_mel_loss(enhanced: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """The distance between log-mel bands, which are the classifiers' input.

    Removed speech has twice the weight of residual noise.
    """
    filters = torch.from_numpy(get_mel_filters(_MEL_BANDS).toarray()).to(target.device)
    enhanced_log_mel, target_log_mel = (torch.log10(filters @ power + _POWER_FLOOR) for power in (enhanced, target))
    return (
        functional.relu(enhanced_log_mel - target_log_mel) + 2 * functional.relu(target_log_mel - enhanced_log_mel)
    ).mean()


def compute_spectrogram(samples: torch.Tensor) -> torch.Tensor:
    """Return the power spectrogram, (batch, bins, frames), with Whisper's window and hop lengths."""
    window = torch.hann_window(WINDOW_SAMPLES, device=samples.device)
    spectrum = torch.stft(samples, WINDOW_SAMPLES, HOP_SAMPLES, window=window, return_complex=True)
    return (spectrum * spectrum.conj()).real
