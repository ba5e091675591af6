import pytest

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime import hub

# As in openai/whisper-large-v3.
FP32_FILES = [
    "model.fp32-00001-of-00002.safetensors",
    "model.fp32-00002-of-00002.safetensors",
    "model.safetensors.index.fp32.json",
]


def create_files(directory, *names):
    for name in ("config.json", *names):
        (directory / name).touch()


def test_second_set_of_weights_is_ignored(tmp_path):
    create_files(tmp_path, *FP32_FILES)
    assert not hub.is_complete(tmp_path)
    create_files(tmp_path, "model.safetensors")
    assert hub.get_model_directory(str(tmp_path)) == tmp_path
    assert hub.list_weight_files(tmp_path) == [tmp_path / "model.safetensors"]


def test_directory_without_tokenizer_is_refused_only_if_one_is_needed(tmp_path):
    create_files(tmp_path, "model.safetensors", "vocab.json")
    assert hub.get_model_directory(str(tmp_path)) == tmp_path
    with pytest.raises(ModelError, match=r"tokenizer\.json"):
        hub.get_model_directory(str(tmp_path), needs_tokenizer=True)


def test_cached_snapshot_without_tokenizer_is_completed(tmp_path, monkeypatch):
    def download_snapshot(name, local_files_only=False, **patterns):
        if not local_files_only:
            create_files(tmp_path, "tokenizer.json")
        return tmp_path

    create_files(tmp_path, "model.safetensors")
    monkeypatch.setattr(hub, "snapshot_download", download_snapshot)
    assert (hub.get_model_directory("some/model", needs_tokenizer=True) / "tokenizer.json").exists()
