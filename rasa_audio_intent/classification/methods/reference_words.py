"""Common English words with their embeddings, bundled for the default encoder by `benchmarks.reference_words`.

They are the negatives of a bot's commands, and show how callers' embeddings differ from those of synthesized speech.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

REFERENCE_WORDS_PATH = Path(__file__).with_suffix(".safetensors")
_INT8_MAX = 127


@dataclass(frozen=True, eq=False)
class ReferenceWords:
    words: list[str]
    # Shape (words, segments, dimension): each word's mean over synthesized clips.
    embeddings: np.ndarray = field(repr=False)
    # Shape (axes, dimension): the principal axes of recorded less synthesized embeddings, scaled by their deviations.
    residual_axes: np.ndarray = field(repr=False)

    def save(self, encoder_identity: str) -> None:
        mean = self.embeddings.mean(0)
        scale = np.abs(self.embeddings - mean).max(0) / _INT8_MAX
        quantized = ((self.embeddings - mean) / scale).round().astype(np.int8)
        arrays = {"embeddings": quantized, "mean": mean, "scale": scale, "residual_axes": self.residual_axes}
        metadata = {"encoder": encoder_identity, "words": json.dumps(self.words)}
        safetensors.numpy.save_file(arrays, REFERENCE_WORDS_PATH, metadata)


def load_reference_words(encoder_identity: str) -> ReferenceWords | None:
    """Return None if the embeddings are those of another encoder."""
    with safetensors.safe_open(REFERENCE_WORDS_PATH, "np") as file:
        if file.metadata()["encoder"] != encoder_identity:
            return None
        embeddings = file.get_tensor("embeddings") * file.get_tensor("scale") + file.get_tensor("mean")
        return ReferenceWords(json.loads(file.metadata()["words"]), embeddings, file.get_tensor("residual_axes"))
