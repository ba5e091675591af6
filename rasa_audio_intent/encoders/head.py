"""The layers that `rasa-audio finetune` adds on top of an encoder, evaluated with numpy instead of torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy.special import expit

from rasa_audio_intent.errors import ModelError, OptionError, format_suggestion

HEAD_FILE = "head.safetensors"
NAMED_LAYERS = ("pooled", "projected", "relu")
_FORMAT_METADATA = {"format": "rasa-audio-head", "version": "1"}
_WEIGHT_NAMES = [
    f"{module_name}.{parameter_name}"
    for module_name in ("attention.hidden", "attention.score", "projection", "relu")
    for parameter_name in ("weight", "bias")
]


@dataclass(frozen=True)
class ProjectionHead:
    layer: str
    weights: Mapping[str, np.ndarray] = field(repr=False)

    def compute_attention_weights(self, frames: np.ndarray) -> np.ndarray:
        """Return the pooling weight of each of `frames`, from 0 to 1."""
        hidden = np.maximum(self._apply_linear("attention.hidden", frames), 0)
        return expit(self._apply_linear("attention.score", hidden))[:, 0]

    def project_embeddings(self, pooled: np.ndarray) -> np.ndarray:
        if self.layer == "pooled":
            return pooled
        projected = self._apply_linear("projection", pooled)
        return projected if self.layer == "projected" else np.maximum(self._apply_linear("relu", projected), 0)

    def _apply_linear(self, module_name: str, inputs: np.ndarray) -> np.ndarray:
        # Not `@`: BLAS threads would busy-wait afterward and compete with the threads of the next model.
        return (
            np.einsum("ti,oi->to", inputs, self.weights[f"{module_name}.weight"]) + self.weights[f"{module_name}.bias"]
        )


def write_head(directory: Path, weights: Mapping[str, np.ndarray]) -> None:
    save_file({name: weights[name] for name in _WEIGHT_NAMES}, directory / HEAD_FILE, _FORMAT_METADATA)


def read_head(directory: Path, layer: int | str | None) -> ProjectionHead | None:
    """Return None if `layer` is a number or the encoder is not fine-tuned. Both cases use mean pooling."""
    if isinstance(layer, str) and layer not in NAMED_LAYERS:
        raise OptionError(f"Unknown layer {layer!r}: give a number or a name. {format_suggestion(layer, NAMED_LAYERS)}")
    if not isinstance(layer, int) and (directory / HEAD_FILE).is_file():
        return ProjectionHead(layer or "pooled", _read_weights(directory / HEAD_FILE))
    if layer in NAMED_LAYERS[1:]:
        raise OptionError(f"Layer {layer!r} exists only in an encoder made by `rasa-audio finetune`. Remove `layer`.")
    return None


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    try:
        with safe_open(path, "numpy") as file:
            if file.metadata() != _FORMAT_METADATA:
                raise ModelError(f"{path} has an unsupported format or version. Run `rasa-audio finetune` again.")
            return {name: file.get_tensor(name) for name in _WEIGHT_NAMES}
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} is damaged ({error}). Run `rasa-audio finetune` again.") from error
