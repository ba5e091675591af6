"""Reads the steps that a sentence-transformers model applies around its transformer."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.cache import compute_file_digest
from rasa_audio_intent.runtime.hub import list_weight_files

# By the suffix of the config key, in the order in which sentence-transformers concatenates the results.
_POOLING_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
# The E5 models require this prefix for symmetric tasks, but only their model cards say so.
_E5_PREFIX = "query: "
_E5_NAME_PATTERN = re.compile(r"(?<![a-z\d])e5-(?:small|base|large)(?![^/]*instruct)", re.IGNORECASE)


@dataclass(frozen=True)
class SentenceModules:
    pooling_modes: tuple[str, ...] = ("mean",)
    # After the pooling, in order: ("Dense" or "Normalize", its subdirectory, the digest of its files).
    layers: tuple[tuple[str, str, str], ...] = ()
    prefix: str = ""


def read_sentence_modules(directory: Path, model_name: str = "") -> SentenceModules:
    """Raise `ModelError` for a module that is not implemented, because ignoring it would give wrong embeddings."""
    try:
        modules = [
            (module["type"].rpartition(".")[2], module["path"])
            for module in _read_json(directory / "modules.json") or ()
        ]
        pooling_path = next((path for module_type, path in modules if module_type == "Pooling"), "1_Pooling")
        pooling_config = _read_json(directory / pooling_path / "config.json")
        layers = [module for module in modules if module[0] not in ("Transformer", "Pooling")]
        # `SentenceEncoder` normalizes every embedding.
        if layers and layers[-1][0] == "Normalize":
            layers.pop()
        prefix = _read_prefix(directory, model_name)
        if prefix and not pooling_config.get("include_prompt", True):
            raise ValueError("pooling that excludes the prompt is not supported")
        return SentenceModules(
            _list_pooling_modes(pooling_config),
            tuple(
                (layer_type, path, _compute_layer_digest(layer_type, directory / path)) for layer_type, path in layers
            ),
            prefix,
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(
            f"Can't use the sentence encoder {model_name or directory} ({error}). "
            "Set `sentence_encoder` to another model."
        ) from error


def read_version_1_modules(directory: Path) -> SentenceModules:
    """Return the modules that the embeddings in a version 1 bank were computed with: only mean or CLS pooling."""
    uses_cls_pooling = _read_json(directory / "1_Pooling" / "config.json").get("pooling_mode_cls_token")
    return SentenceModules(("cls",) if uses_cls_pooling else ("mean",))


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _list_pooling_modes(config: dict[str, Any]) -> tuple[str, ...]:
    modes = config.get("pooling_mode") or [
        mode for suffix, mode in _POOLING_MODES.items() if config.get(f"pooling_mode_{suffix}", mode == "mean")
    ]
    modes = [modes] if isinstance(modes, str) else modes
    if not modes or not set(modes) <= set(_POOLING_MODES.values()):
        raise ValueError(f"the pooling modes {modes} are not supported")
    return tuple(modes)


def _compute_layer_digest(layer_type: str, directory: Path) -> str:
    if layer_type == "Normalize":
        return ""
    if layer_type != "Dense":
        raise ValueError(f"its {layer_type} module is not supported")
    if not (weight_files := list_weight_files(directory)):
        raise ValueError(f"{directory} has no weights")
    return compute_file_digest(directory / "config.json", *weight_files)


def _read_prefix(directory: Path, model_name: str) -> str:
    """Examples and utterances are compared with each other, so both get the prefix of a query."""
    config = _read_json(directory / "config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    is_e5 = _E5_NAME_PATTERN.search(f"{model_name} {_read_json(directory / 'config.json').get('_name_or_path', '')}")
    return prompts.get(config.get("default_prompt_name")) or prompts.get("query") or (_E5_PREFIX if is_e5 else "")
