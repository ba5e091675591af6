"""The bundled denoiser weights, the `denoise` and `train-denoiser` commands, and the component."""

import numpy as np
import pytest

from rasa_audio_intent import AudioClip
from rasa_audio_intent.audio import denoiser
from rasa_audio_intent.audio.denoiser import STRIDE_SAMPLES, Denoiser
from rasa_audio_intent.audio.noise import compute_power, generate_colored_noise, mix_noise
from rasa_audio_intent.cli import main
from rasa_audio_intent.evaluation.speech_quality import compute_quality_scores
from tests import bots

DENOISER = "rasa_audio_intent.AudioDenoiser"


@pytest.fixture
def clean_samples(synthesize_clip):
    return synthesize_clip("Could I get a hot chocolate, please?").samples / 3


@pytest.fixture
def noisy_samples(clean_samples):
    return mix_noise(clean_samples, generate_colored_noise(len(clean_samples), np.random.default_rng(0)), 0)


def test_bundled_weights_are_small_remove_noise_and_keep_clean_speech(clean_samples, noisy_samples):
    bundled_denoiser = Denoiser()
    assert bundled_denoiser.model_path.stat().st_size <= 5e6
    noisy_scores, enhanced_scores = (
        compute_quality_scores(clean_samples, noisy_samples),
        compute_quality_scores(clean_samples, bundled_denoiser.enhance_audio(noisy_samples)),
    )
    assert enhanced_scores["SI-SDR"] > noisy_scores["SI-SDR"] + 4
    assert bundled_denoiser.enhance_audio(clean_samples) is clean_samples


@pytest.mark.parametrize("snr_db", [-5, 0, 8])
def test_residual_noise_is_at_20_db_snr_or_mix_back_fraction(clean_samples, snr_db):
    noisy_samples = mix_noise(
        clean_samples, generate_colored_noise(len(clean_samples), np.random.default_rng(0)), snr_db
    )
    centered = noisy_samples - noisy_samples.mean()
    speech = Denoiser().separate_speech(centered)
    assert np.array_equal(Denoiser().enhance_audio(noisy_samples), speech)
    assert compute_power(Denoiser(mix_back=0.01).enhance_audio(noisy_samples) - speech) == pytest.approx(
        compute_power(speech) / 100, rel=0.01
    )
    assert Denoiser(mix_back=0.9).enhance_audio(noisy_samples) == pytest.approx(0.1 * speech + 0.9 * centered, abs=1e-5)


def test_tightly_cropped_word_is_not_erased(synthesize_clip):
    samples = synthesize_clip("Six.").samples
    cropped = samples[np.flatnonzero(np.abs(samples) > 0.05)[0] :][:4000]
    assert Denoiser().enhance_audio(cropped) is cropped


@pytest.mark.parametrize("length", [0, 1, 255, 4 * STRIDE_SAMPLES, 10_001])
def test_output_length_equals_input_length(noisy_samples, length):
    enhanced = Denoiser().enhance_audio(noisy_samples[:length])
    assert enhanced.shape == (length,) and np.isfinite(enhanced).all()


def test_blockwise_output_equals_single_block_output(noisy_samples, monkeypatch):
    long_samples = np.tile(noisy_samples, 4)
    single_block_output = Denoiser().separate_speech(long_samples)
    monkeypatch.setattr(denoiser, "BLOCK_SAMPLES", 20 * STRIDE_SAMPLES)
    assert Denoiser().separate_speech(long_samples) == pytest.approx(single_block_output, abs=1e-4)


def test_denoise_writes_audio_spectrograms_and_scores(tmp_path, clean_samples, noisy_samples, capsys):
    for name, samples in {"clean.wav": clean_samples, "noisy.wav": noisy_samples}.items():
        (tmp_path / name).write_bytes(AudioClip(samples).to_bytes())
    with bots.change_directory(tmp_path):
        assert main(["denoise", "noisy.wav", "out.flac", "--reference", "clean.wav", "--spectrograms", "a.png"]) == 0
        assert main(["denoise", "noisy.wav", "noisy.wav"]) == 2
    captured = capsys.readouterr()
    assert all(name in captured.out for name in ("SI-SDR", "STOI", "fwSNRseg")) and "overwritten" in captured.err
    assert len(AudioClip.from_file(tmp_path / "out.flac").samples) == len(noisy_samples)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("loss", ["mse", "recognition"])
def test_trained_denoiser_serves_after_output_directory_is_moved(tmp_path, clean_samples, noisy_samples, loss, capsys):
    command = ["train-denoiser", "--speech", "speech", "--noise", "noise", "--output", "out", "--loss", loss]
    command += ["--epochs", "1", "--steps", "2", "--batch-size", "2"]
    for name in ("speech", "noise"):
        (tmp_path / name).mkdir()
    with bots.change_directory(tmp_path):
        assert main(command) == 2
        assert "holds no audio files" in capsys.readouterr().err
        for name, samples in {"speech": clean_samples[:20_000], "noise": noisy_samples - clean_samples}.items():
            (tmp_path / name / "1.wav").write_bytes(AudioClip(samples).to_bytes())
        assert main(command) == 0
        assert main([*command, "--seed", "1"]) == 2
        assert "other settings (seed)" in capsys.readouterr().err
        assert main([*command, "--output", "more", "--start-from", "out", "--network", "waveform"]) == 2
        assert "another network" in capsys.readouterr().err
    pipeline = [{"name": DENOISER, "model": "out"}, {"name": bots.CLASSIFIER}]
    model = bots.train_model(tmp_path, {"order": ["can I get a hot chocolate"], "stop": ["stop"]}, pipeline)
    (tmp_path / "out").rename(tmp_path / "moved")
    parse_message = bots.load_parser(model)
    assert (
        parse_message(AudioClip(noisy_samples))["intent"]["name"]
        == parse_message("a hot chocolate")["intent"]["name"]
        == "order"
    )
