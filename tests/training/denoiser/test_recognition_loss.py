"""The differentiable Whisper of the training loss must agree with the served model."""

import numpy as np
import pytest
import torch

from rasa_audio_intent.asr.recognizer import load_recognizer
from rasa_audio_intent.audio.noise import generate_colored_noise, mix_noise
from rasa_audio_intent.options import Options
from rasa_audio_intent.training.denoiser.recognition_loss import RecognitionLoss

OPTIONS = Options.from_config({})


@pytest.fixture(scope="module", params=[torch.float32, torch.bfloat16], ids=str)
def recognition_loss(request):
    return RecognitionLoss(OPTIONS.recognizer, torch.device("cpu"), request.param)


def test_each_clip_of_a_batch_is_decoded_to_its_end_token(recognition_loss, synthesize_clip):
    texts = ["Good morning.", "Please put the kettle on the table."]
    rows = recognition_loss.transcribe_clips([synthesize_clip(text).samples for text in texts])
    assert [load_recognizer(OPTIONS).decode_tokens(row.tolist()).strip() for row in rows] == texts


def test_both_distances_start_at_zero_and_grow_with_the_noise(recognition_loss, synthesize_clip):
    clean = synthesize_clip("Good morning.").samples
    noise, tokens = (
        generate_colored_noise(len(clean), np.random.default_rng(0)),
        torch.from_numpy(recognition_loss.transcribe_clips([clean])),
    )
    target, high_snr, low_snr = (
        torch.from_numpy(samples)[None]
        for samples in (clean, mix_noise(clean, noise, 20), mix_noise(clean, noise, -15))
    )
    clean_distances, high_snr_distances, low_snr_distances = (
        torch.stack(recognition_loss.compute_distances(low_snr, enhanced, target, tokens))
        for enhanced in (target, high_snr, low_snr)
    )
    assert (
        (clean_distances == 0).all()
        and (high_snr_distances > 0).all()
        and (low_snr_distances > high_snr_distances).all()
    )
