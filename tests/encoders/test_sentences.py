import json

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

from rasa_audio_intent.encoders.sentence_modules import read_sentence_modules
from rasa_audio_intent.encoders.sentences import SentenceEncoder
from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.model_store import PretrainedModel
from tests.tiny_models import save_text_encoder

POOLING_KEYS = ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken")


def write_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))


def write_modules(directory, *module_types):
    modules = [
        {"type": f"sentence_transformers.models.{name}", "path": f"{index}_{name}"}
        for index, name in enumerate(module_types, 1)
    ]
    write_json(directory / "modules.json", [{"type": "sentence_transformers.models.Transformer", "path": ""}, *modules])


def test_embedding_applies_prefix_every_pooling_mode_and_dense_layer(tmp_path):
    directory = save_text_encoder(tmp_path / "model")
    write_modules(directory, "Pooling", "Dense", "Normalize")
    write_json(directory / "1_Pooling/config.json", {f"pooling_mode_{key}": True for key in POOLING_KEYS})
    write_json(directory / "config_sentence_transformers.json", {"prompts": {"query": "find "}})
    dense_config = {"in_features": 96, "out_features": 8, "activation_function": "torch.nn.modules.activation.Tanh"}
    write_json(directory / "2_Dense/config.json", dense_config)
    linear = torch.nn.Linear(96, 8)
    weights = {f"linear.{name}": weight for name, weight in linear.state_dict().items()}
    safetensors.torch.save_file(weights, directory / "2_Dense/model.safetensors")
    model = PretrainedModel.from_name(str(directory), str(tmp_path / "cache"))

    tokens = transformers.AutoTokenizer.from_pretrained(directory)("find a large coffee", return_tensors="pt")
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(directory)(**tokens)[0][0]
        positions = torch.arange(1.0, len(states) + 1)
        pooled = [states[0], states.amax(0), states.mean(0), states.sum(0) / len(states) ** 0.5]
        expected = linear(torch.cat([*pooled, positions @ states / positions.sum(), states[-1]])).tanh().numpy()
    embedding = SentenceEncoder(model).compute_embedding("a large coffee")
    np.testing.assert_allclose(embedding, expected / np.linalg.norm(expected), atol=0.03)
    # A version 1 bank keeps its embeddings and their cache keys.
    assert SentenceEncoder(model, is_version_1=True).identity == model.identity != SentenceEncoder(model).identity


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("intfloat/e5-small-v2", "query: "),
        ("intfloat/multilingual-e5-base", "query: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("sentence-transformers/all-mpnet-base-v2", ""),
    ],
)
def test_e5_prefix_is_selected_by_model_name(name, prefix, tmp_path):
    assert read_sentence_modules(tmp_path, name).prefix == prefix


@pytest.mark.parametrize(
    ("module_type", "message"), [("LSTM", "LSTM module is not supported"), ("Dense", "no weights")]
)
def test_unusable_module_is_refused(module_type, message, tmp_path):
    write_modules(tmp_path, "Pooling", module_type)
    with pytest.raises(ModelError, match=message):
        read_sentence_modules(tmp_path)
