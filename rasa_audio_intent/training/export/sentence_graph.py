"""A sentence-transformers model as one graph, from the tokens of a text to its embedding."""

import json
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
import transformers

from rasa_audio_intent.encoders.sentence_modules import SentenceModules
from rasa_audio_intent.runtime.hub import list_weight_files


def _pool_by_position(states: torch.Tensor) -> torch.Tensor:
    positions = torch.ones_like(states[:, :1]).cumsum(0)
    return (states * positions).sum(0) / positions.sum()


# Each maps (tokens, dimension) to (dimension,). The token count comes from tensors, so the trace keeps it variable.
_POOLING_FUNCTIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / torch.ones_like(states[:, 0]).sum().sqrt(),
    "weightedmean": _pool_by_position,
    "lasttoken": lambda states: states[-1],
}


class PooledSentenceEncoder(torch.nn.Module):
    def __init__(self, directory: Path, modules: SentenceModules) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(directory).float()
        self.pooling_modes = modules.pooling_modes
        self.layers = torch.nn.ModuleList(
            _load_dense_layer(directory / path) if layer_type == "Dense" else _Normalization()
            for layer_type, path, _ in modules.layers
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states = self.model(input_ids=tokens[None])[0][0]
        embedding = torch.cat([_POOLING_FUNCTIONS[mode](states) for mode in self.pooling_modes])
        for layer in self.layers:
            embedding = layer(embedding[None])[0]
        return embedding


class _Normalization(torch.nn.Module):
    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(embeddings)


def _load_dense_layer(directory: Path) -> torch.nn.Module:
    config, weight_path = json.loads((directory / "config.json").read_bytes()), list_weight_files(directory)[0]
    is_safetensors = weight_path.suffix == ".safetensors"
    weights = (
        safetensors.torch.load_file(weight_path)
        if is_safetensors
        else torch.load(weight_path, "cpu", weights_only=True)
    )
    linear = torch.nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
    linear.load_state_dict({name.removeprefix("linear."): weight for name, weight in weights.items()})
    activation_name = config.get("activation_function", "Tanh").rpartition(".")[2]
    return torch.nn.Sequential(linear, getattr(torch.nn, activation_name)())
