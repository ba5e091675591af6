"""Resolves a model name to a local directory, downloading from the Hugging Face hub if necessary."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

from rasa_audio_intent.errors import ModelError

logger = logging.getLogger(__name__)

_MODULE_FILE_PATTERNS = ["modules.json", "config_sentence_transformers.json", "*_Pooling/config.json", "*_Dense/*"]
_CONFIG_FILE_PATTERNS = ["config.json", "*_config.json", "*token*.json", "vocab.*", "merges.txt", "normalizer.json"]
_CONFIG_FILE_PATTERNS += ["sentencepiece.bpe.model", *_MODULE_FILE_PATTERNS]
_TOKENIZER_FILE_SETS = (("tokenizer.json",), ("vocab.txt",), ("vocab.json", "merges.txt"), ("sentencepiece.bpe.model",))
_WEIGHT_FILE_PATTERNS = ("model*.safetensors*", "pytorch_model*.bin*")
# A second, sharded set of weights, such as whisper-large-v3's fp32 copy. transformers loads it only on request.
_VARIANT_FILE_PATTERNS = ["*model.*-of-*", "*.index.*.json"]
_SHARD_NAME_PATTERN = re.compile(r"-\d+-of-(\d+)\.")
# The default sentence models have only a transformer, mean pooling and normalization.
_MODELS_WITHOUT_MODULES = ("all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2")


def get_model_directory(name: str, needs_tokenizer: bool = False) -> Path:
    """Return the directory of the transformers model `name`. The network is used only if it is not cached."""
    required_files = (
        "config.json, model.safetensors and tokenizer.json" if needs_tokenizer else "config.json and model.safetensors"
    )
    if (directory := Path(name).expanduser()).is_dir():
        if not is_complete(directory, needs_tokenizer):
            raise ModelError(f"Directory {name} is not a saved model: it needs {required_files}.")
        return directory
    download_files = partial(snapshot_download, name, ignore_patterns=_VARIANT_FILE_PATTERNS)
    for weight_pattern in _WEIGHT_FILE_PATTERNS:
        with suppress(OSError, ValueError):
            directory = Path(download_files(allow_patterns=["config.json", weight_pattern], local_files_only=True))
            if is_complete(directory, needs_tokenizer):
                return directory
    try:
        # The weights are downloaded last, so that an interrupted download never appears complete.
        download_files(allow_patterns=_CONFIG_FILE_PATTERNS)
        # Many models publish weights in both formats; the second is downloaded only if the first is missing.
        for weight_pattern in _WEIGHT_FILE_PATTERNS:
            if is_complete(directory := Path(download_files(allow_patterns=weight_pattern)), needs_tokenizer):
                return directory
    except Exception as error:  # The hub client raises its HTTP library's errors, which differ by release.
        raise _build_download_error(f"model {name!r}", error) from error
    raise _build_download_error(f"model {name!r}", FileNotFoundError(f"it needs {required_files}"))


def fetch_module_files(name: str, directory: Path) -> None:
    """Add the sentence-transformers modules to a cached snapshot that was downloaded without them."""
    is_incomplete = (directory / "1_Pooling").is_dir() and not (directory / "modules.json").exists()
    if not is_incomplete or Path(name).expanduser().is_dir() or name.endswith(_MODELS_WITHOUT_MODULES):
        return
    with suppress(Exception):  # The hub client raises its HTTP library's errors, which differ by release.
        snapshot_download(name, revision=directory.name, allow_patterns=_MODULE_FILE_PATTERNS)
    if not (directory / "modules.json").exists():
        logger.warning(f"Can't download the modules.json of {name}, so any Dense layer of that model is ignored.")


def download_hub_file(repository: str, filename: str, description: str) -> Path:
    # Even with `local_files_only`, `hf_hub_download` may request headers from the hub.
    if isinstance(cached_path := try_to_load_from_cache(repository, filename), str):
        return Path(cached_path)
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:
        raise _build_download_error(description, error) from error


def list_files(directory: Path, pattern: str) -> list[Path]:
    """Return the files that match `pattern`, except those of a sharded variant of the weights."""
    return sorted(file for file in directory.glob(pattern) if not any(map(file.match, _VARIANT_FILE_PATTERNS)))


def list_weight_files(directory: Path) -> Sequence[Path]:
    return next((files for pattern in _WEIGHT_FILE_PATTERNS if (files := list_files(directory, pattern))), [])


def is_complete(directory: Path, needs_tokenizer: bool = False) -> bool:
    names = [file.name for file in list_weight_files(directory)]
    shard_counts = [int(shard_match[1]) for name in names if (shard_match := _SHARD_NAME_PATTERN.search(name))]
    # Sharded weights have an index file, and each shard's name contains the shard count.
    has_all_shards = set(shard_counts) == {len(shard_counts)} and any(name.endswith(".index.json") for name in names)
    has_weights = has_all_shards or "model.safetensors" in names or "pytorch_model.bin" in names
    has_tokenizer = any(all((directory / name).is_file() for name in file_set) for file_set in _TOKENIZER_FILE_SETS)
    return has_weights and (directory / "config.json").is_file() and (has_tokenizer or not needs_tokenizer)


def _build_download_error(description: str, error: Exception) -> ModelError:
    cause = str(error).strip().partition("\n")[0]
    return ModelError(
        f"Can't download the {description} ({cause}). Check the name or path. For a server with no network, "
        "run `rasa-audio download` on a machine with network access and copy the directories that it lists."
    )
