"""Training runs an encoder in two parts and on padded batches. Serving must compute the same embeddings."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from rasa_audio_intent.encoders.factory import load_encoder_from_model
from rasa_audio_intent.encoders.head import HEAD_FILE, read_head
from rasa_audio_intent.errors import ModelError, OptionError
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.training.finetuning.networks import Student
from rasa_audio_intent.training.finetuning.split_encoder import SplitEncoder
from rasa_audio_intent.training.finetuning.top_layers import build_length_mask
from tests.tiny_models import ENCODERS, save_encoder, save_text_encoder


def load_split_encoder(directory, top_layer_count=0):
    return SplitEncoder(PretrainedModel.from_name(str(directory), str(directory.parent / "cache")), top_layer_count)


@pytest.mark.parametrize("architecture", ENCODERS)
@torch.no_grad()
def test_saved_encoder_reproduces_the_training_embeddings(architecture, tmp_path):
    encoder = load_split_encoder(save_encoder(architecture, tmp_path / "source"))
    student = Student(encoder.copy_top_layers(), encoder.dimension, 2).eval()
    for parameter in student.parameters():
        if parameter.requires_grad:
            parameter += 0.1 * torch.randn_like(parameter)
    student.attention.standard.running_mean.normal_()
    student.attention.standard.running_var.uniform_(0.5, 2)
    encoder.save_finetuned_model(tmp_path / "tuned", student.top, student.export_head_weights())

    rng = np.random.default_rng(0)
    clips = [rng.uniform(-0.5, 0.5, length).astype(np.float32) for length in (100, 5_000, 21_111)]
    frames, pooled_lengths = zip(*map(encoder.encode_frozen_frames, clips))
    batch = pad_sequence(frames, True), torch.tensor(list(map(len, frames)))
    pooled = student.attention(student.top(*batch), build_length_mask(batch[0], torch.tensor(pooled_lengths)))
    # Whisper is served in 8 bits.
    tolerance = 0.03 if architecture == "whisper" else 1e-4
    source = PretrainedModel.from_name(str(tmp_path / "tuned"), str(tmp_path / "cache"))
    for layer, expected in student.compute_layer_embeddings(pooled).items():
        actual = np.stack(list(map(load_encoder_from_model(source, layer).compute_embedding, clips)))[:, 0]
        assert np.linalg.norm(actual - expected.numpy()) < tolerance * np.linalg.norm(actual), layer
    assert (student.top(*batch) - encoder.copy_top_layers()(*batch)).norm() > 0.1 * student.top(*batch).norm()


def test_some_layers_must_stay_frozen(tmp_path):
    with pytest.raises(OptionError, match="has 4 layers, so from 1 to 3"):
        load_split_encoder(save_encoder("hubert", tmp_path / "source"), 4)


def test_text_model_is_rejected_as_an_audio_encoder(tmp_path):
    with pytest.raises(ModelError, match="is a bert model"):
        load_split_encoder(save_text_encoder(tmp_path / "source"))


def test_named_layer_requires_a_valid_head_file(tmp_path):
    with pytest.raises(OptionError, match="only in an encoder made by"):
        read_head(tmp_path, "relu")
    with pytest.raises(OptionError, match="Did you mean 'projected'"):
        read_head(tmp_path, "projection")
    (tmp_path / HEAD_FILE).write_bytes(b"truncated")
    with pytest.raises(ModelError, match="damaged"):
        read_head(tmp_path, "relu")
