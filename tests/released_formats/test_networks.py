"""The fine-tuned encoder, the denoiser and the checkpoints that release 0.1.0 wrote."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import safetensors
import torch

from rasa_audio_intent.audio.denoiser import Denoiser
from rasa_audio_intent.audio.vad import extract_speech
from rasa_audio_intent.encoders.factory import load_encoder
from rasa_audio_intent.options import Options
from rasa_audio_intent.training.denoiser.config import DenoiserTrainingConfig
from rasa_audio_intent.training.denoiser.network import NETWORKS, UNet, WaveformNet
from rasa_audio_intent.training.denoiser.pipeline import train_denoiser
from rasa_audio_intent.training.finetuning.config import FinetuningConfig
from rasa_audio_intent.training.finetuning.pipeline import finetune_encoder


class NarrowWaveformNet(WaveformNet):
    """The network of `fixtures/denoiser`."""

    def __init__(self):
        super().__init__()
        self.blocks = UNet(1, [4, 8, 8], 15, 5)
        self.last = torch.nn.Conv1d(5, 1, 1)


def read_checkpoint_layout(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata(), {key: str(file.get_slice(key).get_shape()) for key in sorted(file.keys())}


def assert_released_denoiser_output(denoiser, clips):
    released_output = np.load("denoiser/output.npy")
    error = denoiser.enhance_audio(clips["affirm-john.flac"].samples) - released_output
    # The tolerance covers 8-bit kernels, which round differently on each CPU family.
    assert np.linalg.norm(error) < 0.03 * np.linalg.norm(released_output)


@pytest.mark.parametrize("layer", ["pooled", "projected", "relu"])
def test_finetuned_encoder_gives_released_identity_and_embedding(layer, clips, expected):
    encoder = load_encoder(Options.from_config({"encoder": "finetuned_encoder", "layer": layer, "cache_dir": "cache"}))
    released = expected["finetuning"]["layers"][layer]
    assert encoder.identity == released["identity"]
    embedding = encoder.compute_embedding(extract_speech(clips["affirm-john.flac"].samples).samples)[0]
    np.testing.assert_allclose(embedding, released["embedding"], atol=2e-3)


def test_finetuning_checkpoint_keeps_released_settings_and_tensor_layout(expected, monkeypatch):
    """The released file is too large to commit. Resuming it needs equal settings, tensor names and shapes."""
    # A finished fine-tuning deletes its checkpoint.
    monkeypatch.setattr(Path, "unlink", lambda *_, **__: None)
    options = Options.from_config({"encoder": "base_encoder", "recordings": "manifest.csv", "cache_dir": "cache"})
    finetune_encoder([], options, FinetuningConfig(**expected["finetuning"]["config"]), Path("output"))

    metadata, shapes = read_checkpoint_layout("output.partial/teacher-contrastive.checkpoint")
    released = expected["finetuning"]["checkpoint"]
    assert shapes == released["shapes"]
    [(format_name, released_header)] = released["metadata"].items()
    assert json.loads(metadata[format_name])["recipe"] == json.loads(released_header)["recipe"]


def test_denoiser_gives_released_identity_and_output(clips, expected):
    denoiser = Denoiser("denoiser")
    assert denoiser.identity == expected["denoiser"]["identity"]
    assert_released_denoiser_output(denoiser, clips)


def test_denoiser_training_resumes_from_released_checkpoint(clips, monkeypatch):
    """The checkpoint is of the last epoch, so no epoch runs and the exported model has the checkpoint's weights."""
    monkeypatch.setitem(NETWORKS, "waveform", NarrowWaveformNet)
    checkpoint_file = Path("denoiser/checkpoint.safetensors")
    modification_time = checkpoint_file.stat().st_mtime_ns
    released_config = json.loads(Path("denoiser/recipe.json").read_bytes())
    Path("denoiser/denoiser.onnx").unlink()

    history = train_denoiser(
        [Path("clips")], [Path("noise")], Path("denoiser"), DenoiserTrainingConfig(**released_config)
    )

    [header] = map(json.loads, read_checkpoint_layout(checkpoint_file)[0].values())
    assert list(map(asdict, history)) == header["history"]
    assert checkpoint_file.stat().st_mtime_ns == modification_time
    assert json.loads(Path("denoiser/recipe.json").read_bytes()) == released_config
    assert_released_denoiser_output(Denoiser("denoiser"), clips)


@pytest.mark.parametrize("network_name", ["filterbank", "waveform"])
def test_denoiser_network_keeps_released_tensor_names_shapes_and_order(network_name, expected):
    """A full-size checkpoint is too large to commit. It stores weights by name and optimizer state by index."""
    layout = [f"{key} {list(tensor.shape)}" for key, tensor in NETWORKS[network_name]().state_dict().items()]
    assert layout == expected["denoiser"]["layouts"][network_name]
