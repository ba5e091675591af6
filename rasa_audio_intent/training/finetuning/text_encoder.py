"""The teacher's frozen text encoder."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.runtime.model_store import PretrainedModel

_CACHE_NAMESPACE = "text-vector-v1"
_MAX_TOKENS = 128


def get_default_text_encoder(language_code: str) -> str:
    return "google-bert/bert-base-uncased" if language_code == "en" else "google-bert/bert-base-multilingual-cased"


def compute_text_embeddings(texts: Sequence[str], source: PretrainedModel) -> np.ndarray:
    """Return the mean of the last layer over each text's tokens: (texts, dimension)."""
    name, directory, cache = source.name, source.directory, source.cache

    @lru_cache
    def load_model() -> tuple[Any, Any]:
        try:
            tokenizer, model = AutoTokenizer.from_pretrained(directory), AutoModel.from_pretrained(directory)
        except (OSError, ValueError, TypeError) as error:
            raise ModelError(f"Can't load {name} as a text encoder: {str(error).splitlines()[0]}") from error
        if model.main_input_name != "input_ids" or model.config.is_encoder_decoder:
            raise ModelError(
                f"{name} is a {model.config.model_type} model. The teacher needs a text encoder like BERT."
            )
        return tokenizer, model.float().eval()

    @torch.no_grad()
    def encode_text(text: str) -> bytes:
        tokenizer, model = load_model()
        tokens = tokenizer(text, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        return model(**tokens).last_hidden_state[0].mean(0).numpy().tobytes()

    entries = (
        cache.get_or_compute(_CACHE_NAMESPACE, compute_digest(source.identity, text), partial(encode_text, text))
        for text in texts
    )
    return np.stack(
        [np.frombuffer(entry, np.float32) for entry in track_progress(entries, "Encoding texts", len(texts))]
    )
