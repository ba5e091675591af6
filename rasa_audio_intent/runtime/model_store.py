"""Identifies a model by the digest of its weights, and caches its exports, which are served without torch."""

import json
import logging
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.cache import Cache, compute_digest, compute_file_digest
from rasa_audio_intent.runtime.hub import get_model_directory, list_files, list_weight_files

logger = logging.getLogger(__name__)

EXPORT_NAMESPACE = "models-v1"
_EXPORT_MODULE = "rasa_audio_intent.training.export.convert"
_SIZES_FILE = "sizes.json"


@dataclass(frozen=True)
class PretrainedModel:
    """A transformers model in a local directory."""

    name: str
    directory: Path
    identity: str  # equal on every machine that has the same weights
    cache: Cache

    @classmethod
    def from_name(cls, name: str, cache_dir: str | None, needs_tokenizer: bool = False) -> "PretrainedModel":
        directory, cache = get_model_directory(name, needs_tokenizer), Cache(cache_dir)
        files = sorted({*list_weight_files(directory), *list_files(directory, "*.safetensors")})
        file_status_key = compute_digest(
            [(str(file.resolve()), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
        )
        if (identity := cache.get_entry("identities-v1", file_status_key)) is None:
            identity = compute_file_digest(*files).encode()
            cache.try_put_entry("identities-v1", file_status_key, identity)
        return cls(name, directory, identity.decode(), cache)

    @property
    def config(self) -> dict[str, Any]:
        try:
            return json.loads((self.directory / "config.json").read_bytes())
        except ValueError as error:
            raise ModelError(f"The config.json of {self.name} is damaged. Download or save the model again.") from error

    def get_export_directory(self, export_format: str, *arguments: object) -> Path:
        """Return the directory of the model in `export_format`. It is exported once, and again if it is corrupt."""
        export_directory = self.cache.get_entry_path(
            EXPORT_NAMESPACE, compute_digest(self.identity, export_format, arguments)
        )
        try:
            if not _is_export_complete(export_directory):
                export_directory.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(export_directory.with_suffix(".lock")):
                    if not _is_export_complete(export_directory):
                        self._export_model(export_format, arguments, export_directory)
        except OSError as error:
            raise self.cache.build_write_error(error) from error
        return export_directory

    def _export_model(self, export_format: str, arguments: tuple[object, ...], export_directory: Path) -> None:
        logger.info(f"Exporting {self.name} ({export_format}) for fast inference. This happens once.")
        partial_directory = export_directory.with_suffix(".partial")
        shutil.rmtree(partial_directory, ignore_errors=True)
        partial_directory.mkdir()
        # A subprocess keeps torch out of the server process. Without USE_TF=0, transformers 4 imports TensorFlow.
        command = [
            sys.executable,
            "-m",
            _EXPORT_MODULE,
            *map(str, (export_format, self.directory, partial_directory, *arguments)),
        ]
        result = subprocess.run(command, capture_output=True, errors="replace", env={**os.environ, "USE_TF": "0"})
        if result.returncode:
            shutil.rmtree(partial_directory)
            cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
            raise ModelError(
                f"Can't export the {export_format} from {self.name} ({cause}). Check that it is a complete model "
                f"of that type, and that {self.cache.directory} has 1 GB free."
            )
        (partial_directory / _SIZES_FILE).write_text(json.dumps(_get_file_sizes(partial_directory)))
        shutil.rmtree(export_directory, ignore_errors=True)
        partial_directory.rename(export_directory)


def _get_file_sizes(directory: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in directory.iterdir() if file.name != _SIZES_FILE}


def _is_export_complete(directory: Path) -> bool:
    try:
        return json.loads((directory / _SIZES_FILE).read_bytes()) == _get_file_sizes(directory)
    except (OSError, ValueError):
        return False
