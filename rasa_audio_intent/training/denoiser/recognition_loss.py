"""Differentiable distances between Whisper's representations of two clips."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch.nn import functional

from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.training.denoiser.frozen_whisper import FRAME_SAMPLES, FrozenWhisper

_PEAK_AMPLITUDE = 0.5
_MAX_TOKENS = 16
# Every Whisper vocabulary ends in "no speech", "no timestamps" and this many timestamps.
_TIMESTAMP_TOKEN_COUNT = 1501
_TRANSCRIPTION_BATCH_SIZE = 64
# Whisper costs three times as much as the denoiser, and its gradient is uninformative on clean or unrecoverable speech.
# So only the examples closest to this SNR are scored.
_SCORED_FRACTION, _MOST_INFORMATIVE_SNR_DB = 2 / 3, 5.0


class RecognitionLoss:
    def __init__(self, model_name: str, device: torch.device, precision: torch.dtype) -> None:
        self._whisper, self._device = FrozenWhisper(model_name, device, precision), device
        self._start_token, self._end_token = (
            self._whisper.config.decoder_start_token_id,
            self._whisper.config.eos_token_id,
        )

    def transcribe_clips(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """Return (clips, tokens), padded with the end token. `clips` must be sorted by length."""
        rows = []
        for start in track_progress(range(0, len(clips), _TRANSCRIPTION_BATCH_SIZE), "Transcribing the speech"):
            batch = clips[start : start + _TRANSCRIPTION_BATCH_SIZE]
            padded = np.stack([np.pad(clip, (0, len(batch[-1]) - len(clip))) for clip in batch])
            samples = torch.from_numpy(padded).to(self._device)
            tokens = self._decode_greedily(self._whisper.encode_audio(samples * _compute_gain(samples)))
            rows.append(functional.pad(tokens, (0, _MAX_TOKENS - tokens.shape[1]), value=self._end_token).cpu().numpy())
        return np.concatenate(rows)

    def compute_distances(
        self, noisy: torch.Tensor, enhanced: torch.Tensor, target: torch.Tensor, tokens: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor | float]:
        """Return the encoder feature distance, in standard deviations, and the decoder divergence on `tokens`.

        The divergence is 0 if `tokens` is empty.
        """
        snr_db = 20 * torch.log10(target.norm(dim=1) / (noisy - target).norm(dim=1))
        scored_rows = (snr_db - _MOST_INFORMATIVE_SNR_DB).abs().argsort()[: ceil(_SCORED_FRACTION * len(noisy))]
        enhanced, target, tokens = enhanced[scored_rows], target[scored_rows], tokens[scored_rows]
        gain = _compute_gain(target)
        enhanced_frames, target_frames = (
            self._whisper.encode_audio(enhanced * gain),
            self._whisper.encode_audio(target * gain),
        )
        enhanced_features, target_features = (
            frames[:, : target.shape[1] // FRAME_SAMPLES].float() for frames in (enhanced_frames, target_frames)
        )
        feature_distance = ((enhanced_features - target_features).abs() / target_features.std(dim=(0, 1))).mean()
        return feature_distance, self._compute_decoder_divergence(
            enhanced_frames, target_frames, tokens
        ) if tokens.numel() else 0.0

    def _compute_decoder_divergence(
        self, enhanced_frames: torch.Tensor, target_frames: torch.Tensor, tokens: torch.Tensor
    ) -> torch.Tensor:
        tokens = tokens[:, (tokens != self._end_token).any(dim=0)]
        decoder_states = (
            self._whisper.decode_states(tokens, self._whisper.compute_cross_attention_memory(frames))
            for frames in (enhanced_frames, target_frames)
        )
        enhanced_log_probs, target_log_probs = (
            self._whisper.compute_logits(states).log_softmax(dim=2, dtype=torch.float32) for states in decoder_states
        )
        divergence = functional.kl_div(enhanced_log_probs, target_log_probs, reduction="none", log_target=True).sum(
            dim=2
        )
        token_mask = tokens != self._end_token
        # The logarithm keeps unrecoverable examples from dominating the gradient.
        return torch.log1p((divergence * token_mask).sum(dim=1) / token_mask.sum(dim=1)).mean()

    def _decode_greedily(self, frames: torch.Tensor) -> torch.Tensor:
        """With timestamps suppressed, Whisper generates its own prompt: the language, the task, "no timestamps"."""
        audio_memory, tokens = (
            self._whisper.compute_cross_attention_memory(frames),
            torch.full((len(frames), 1), self._start_token, device=self._device),
        )
        while tokens.shape[1] < _MAX_TOKENS and (is_active := tokens[:, -1] != self._end_token).any():
            states = self._whisper.decode_states(
                tokens[is_active], [[tensor[is_active] for tensor in memory] for memory in audio_memory]
            )
            logits = self._whisper.compute_logits(states[:, -1])[:, :-_TIMESTAMP_TOKEN_COUNT]
            logits[:, -2] = -torch.inf
            tokens = functional.pad(tokens, (0, 1), value=self._end_token)
            tokens[is_active, -1] = logits.argmax(dim=1)
        return tokens


def _compute_gain(samples: torch.Tensor) -> torch.Tensor:
    """Scale speech of unit power to the classifier's peak amplitude. Low-level noise alone is not amplified."""
    return _PEAK_AMPLITUDE / samples.abs().amax(dim=1, keepdim=True).clamp(min=1)
