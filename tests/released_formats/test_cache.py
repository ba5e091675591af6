"""The cache that release 0.1.0 filled: the entries of each namespace are found under the same keys."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.encoders.sentences import SentenceEncoder
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.training.finetuning.config import FinetuningConfig
from rasa_audio_intent.training.finetuning.pipeline import finetune_encoder
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.factory import compute_synthesis_fingerprint, run_with_synthesizer
from rasa_audio_intent.tts.polly_api import PollyApi


@pytest.fixture
def cache_hits(monkeypatch):
    """The keys that the test reads, by namespace. A cache miss fails the test."""
    hits, get_entry = {}, Cache.get_entry

    def get_existing_entry(cache, namespace, key):
        data = get_entry(cache, namespace, key)
        # These keys depend on each file's path and ctime, so a copy of the fixtures always misses.
        if namespace != "identities-v1":
            assert data is not None, f"{namespace} has no released entry with the key {key}"
            hits.setdefault(namespace, set()).add(key)
        return data

    monkeypatch.setattr(Cache, "get_entry", get_existing_entry)
    return hits


def list_released_keys(namespace):
    keys = {path.name for path in Path("cache", namespace).glob("*/*")}
    assert keys
    return keys


def test_bank_is_built_from_released_speech_and_embeddings(cache_hits):
    config = {"method": "nearest", "encoder": "base_encoder", "voices": "en_US-john-medium", "cache_dir": "cache"}
    build_bank([Example("yes", "affirm"), Example("no, not that one", "deny")], Options.from_config(config))
    assert cache_hits["embeddings-v2"] == list_released_keys("embeddings-v2")
    # The one remaining entry is Polly's.
    assert len(list_released_keys("speech-v1") - cache_hits["speech-v1"]) == 1


def test_released_polly_voices_speech_and_marker_need_no_request(cache_hits, clips, expected, monkeypatch):
    monkeypatch.setattr(PollyApi, "__init__", lambda *_, **__: pytest.fail("A Polly client was created."))
    options = Options.from_config({"synthesizer": "polly", "polly_fallback": False, "cache_dir": "cache"})

    voices = run_with_synthesizer(options, lambda cached: cached.synthesizer.voices)
    assert list(voices) == expected["cache"]["polly_voices"]
    samples = run_with_synthesizer(options, lambda cached: cached.synthesize_speech(SynthesisRequest("yes", voices[0])))
    np.testing.assert_allclose(samples, clips["affirm-john.flac"].samples, atol=1e-4)
    assert compute_synthesis_fingerprint(options) == expected["cache"]["polly_marker"]
    assert cache_hits.keys() == {"polly-voices-v1", "speech-v1", "polly-marker-v1"}


def test_finetuning_reads_released_frames_and_text_embeddings(cache_hits, expected):
    options = Options.from_config({"encoder": "base_encoder", "recordings": "manifest.csv", "cache_dir": "cache"})
    finetune_encoder([], options, FinetuningConfig(**expected["finetuning"]["config"]), Path("output"))
    for namespace in ("frozen-frames-v1", "text-vector-v1"):
        assert cache_hits[namespace] == list_released_keys(namespace)


def test_released_export_reproduces_released_sentence_embedding(cache_hits):
    model = PretrainedModel.from_name("text_encoder", "cache")
    [model_file] = Path("cache/models-v1").glob("*/*/model.onnx")
    modification_time = model_file.stat().st_mtime_ns
    encoder = SentenceEncoder(model)

    [cached_embedding] = encoder.compute_example_embeddings(["yes"])
    assert cache_hits["sentence-v1"] == list_released_keys("sentence-v1")
    np.testing.assert_allclose(encoder.compute_embedding("yes"), cached_embedding, atol=0.02)
    assert model.get_export_directory("sentence encoder") == model_file.parent
    assert model_file.stat().st_mtime_ns == modification_time


def test_default_models_keep_released_export_keys(expected):
    """These exports are too large to commit, so they come from the user's cache."""
    # The recognizer has faster graphs under a new key, and is exported again.
    for export in (export for export in expected["cache"]["exports"] if export["format"] != "recognizer"):
        model = PretrainedModel.from_name(export["model"], None)
        directory = model.get_export_directory(export["format"], *export["arguments"])
        assert directory.parts[-3:] == ("models-v1", export["key"][:2], export["key"])


def test_released_identity_entry_is_found_by_path_size_and_ctime(expected):
    """The entry is the text encoder's. Stored under the base encoder's key, it can only come from a cache hit."""
    weights_file = Path("base_encoder/model.safetensors").resolve()
    file_stamps = [(str(weights_file), weights_file.stat().st_size, weights_file.stat().st_ctime_ns)]
    key = hashlib.sha256(json.dumps([file_stamps]).encode()).hexdigest()[:32]
    (directory := Path("cache/identities-v1", key[:2])).mkdir(parents=True)
    shutil.copy("identity_entry", directory / key)

    assert PretrainedModel.from_name("base_encoder", "cache").identity == expected["cache"]["identity"]
    assert PretrainedModel.from_name("text_encoder", "cache").identity == expected["cache"]["identity"]
