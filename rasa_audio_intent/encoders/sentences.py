"""Sentence embeddings on ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import cached_property

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from rasa_audio_intent.encoders.sentence_modules import read_sentence_modules, read_version_1_modules
from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.runtime.cancellation import run_session
from rasa_audio_intent.runtime.concurrency import get_cpu_count, map_in_threads
from rasa_audio_intent.runtime.hub import fetch_module_files
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.runtime.onnx_model import create_onnx_session

_CACHE_NAMESPACE = "sentence-v1"
# Exceeds the token count of 30 s of speech. A longer text message is truncated.
_MAX_TOKENS = 128


class SentenceEncoder:
    """With `is_version_1`, it computes the embeddings of a version 1 bank, which ignore most modules."""

    def __init__(self, model: PretrainedModel, is_version_1: bool = False) -> None:
        self.model = model
        modules = version_1_modules = read_version_1_modules(model.directory)
        if not is_version_1:
            fetch_module_files(model.name, model.directory)
            modules = read_sentence_modules(model.directory, model.name)
        self._prefix = modules.prefix
        # A model without further modules keeps the cache keys of its export and of its embeddings.
        has_other_graph = replace(modules, prefix="") != version_1_modules
        self._export_arguments = [compute_digest(modules.pooling_modes, modules.layers)] if has_other_graph else []
        self.identity = (
            model.identity if modules == version_1_modules else compute_digest(model.identity, astuple(modules))
        )

    @cached_property
    def _tokenizer_and_session(self) -> tuple[Tokenizer, onnxruntime.InferenceSession]:
        directory = self.model.get_export_directory("sentence encoder", *self._export_arguments)
        tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MAX_TOKENS)
        return tokenizer, create_onnx_session(directory / "model.onnx")

    def compute_embedding(self, text: str) -> np.ndarray:
        """Return the L2-normalized embedding of `text`."""
        tokenizer, session = self._tokenizer_and_session
        [embedding] = run_session(session, {"tokens": np.array(tokenizer.encode(self._prefix + text).ids, np.int64)})
        return embedding / np.linalg.norm(embedding)

    def compute_example_embeddings(self, texts: Sequence[str]) -> np.ndarray:
        """Like `compute_embedding`, but cached on disk, so `texts` must never include a caller's utterance."""
        cache = self.model.cache
        keys = {text: compute_digest(self.identity, text) for text in texts}
        serialized_embeddings = {
            text: data for text, key in keys.items() if (data := cache.get_entry(_CACHE_NAMESPACE, key))
        }

        def compute_and_cache_embedding(text: str) -> None:
            serialized_embeddings[text] = self.compute_embedding(text).astype(np.float16).tobytes()
            cache.put_entry(_CACHE_NAMESPACE, keys[text], serialized_embeddings[text])

        uncached_texts = [text for text in keys if text not in serialized_embeddings]
        map_in_threads(compute_and_cache_embedding, uncached_texts, "Embedding examples", get_cpu_count())
        return np.stack([np.frombuffer(serialized_embeddings[text], np.float16) for text in texts])
