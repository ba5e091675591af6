import os
import stat

import pytest
from huggingface_hub import constants

from rasa_audio_intent.errors import AudioIntentError, ModelError
from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.runtime.hub import get_model_directory


def test_truncated_or_modified_entry_is_cache_miss(tmp_path):
    cache = Cache(tmp_path)
    cache.put_entry("namespace", "key", b"some speech")
    assert cache.get_entry("namespace", "key") == b"some speech"
    file_content = cache.get_entry_path("namespace", "key").read_bytes()
    for index in range(len(file_content)):
        for corrupt_content in (
            file_content[:index],
            bytes(index),
            file_content[:index] + bytes([file_content[index] ^ 1]) + file_content[index + 1 :],
        ):
            cache.get_entry_path("namespace", "key").write_bytes(corrupt_content)
            assert cache.get_entry("namespace", "key") is None


def test_file_modes_follow_umask_so_group_can_share_cache(tmp_path):
    previous_umask = os.umask(0o002)
    try:
        Cache(tmp_path).get_or_compute("namespace", "key", lambda: b"speech")
    finally:
        os.umask(previous_umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o664, 0o775}


def test_unwritable_cache_raises_before_computing(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(AudioIntentError, match="set `cache_dir`"):
        Cache(tmp_path / "file").get_or_compute("namespace", "key", lambda: pytest.fail("compute_entry was called"))


@pytest.mark.parametrize(
    "weight_filenames",
    [
        ["model.safetensors"],
        ["model.safetensors.index.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"],
    ],
)
def test_download_with_missing_file_is_incomplete(weight_filenames, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository_directory, commit = tmp_path / "models--some--model", "a" * 40
    (snapshot := repository_directory / "snapshots" / commit).mkdir(parents=True)
    (repository_directory / "refs").mkdir()
    (repository_directory / "refs" / "main").write_text(commit)
    for name in ["config.json", *weight_filenames]:
        (snapshot / name).touch()
    assert get_model_directory("some/model") == snapshot
    for name in ["config.json", *weight_filenames]:
        (snapshot / name).unlink()
        with pytest.raises(ModelError, match=r"some/model.*rasa-audio download"):
            get_model_directory("some/model")
        (snapshot / name).touch()
