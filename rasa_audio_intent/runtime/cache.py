"""An on-disk cache of computed results that training runs share and that survives a killed process."""

import errno
import hashlib
import json
import logging
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from rasa_audio_intent.errors import AudioIntentError

logger = logging.getLogger(__name__)

CACHE_DIR_VARIABLE = "RASA_AUDIO_CACHE_DIR"
# Enough disk space for the results of all concurrent synthesis requests.
MIN_FREE_BYTES = 16 << 20
_CHECKSUM_BYTES = 4

_unwritable_directories: set[Path] = set()


def compute_digest(*parts: object) -> str:
    """Return a cache key for `parts`: every input that affects a result, each JSON-serializable."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def compute_file_digest(*paths: Path) -> str:
    hasher = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                hasher.update(block)
    return hasher.hexdigest()[:32]


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` so that readers see the old file or the complete new one, even if the writer is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as temporary_directory:
        partial_path = Path(temporary_directory, path.name)
        partial_path.write_bytes(data)
        partial_path.replace(path)


class Cache:
    """Checksummed entries, addressed by namespace and key. A corrupt entry is a cache miss."""

    def __init__(self, directory: str | Path | None = None) -> None:
        selected_directory = directory or os.environ.get(CACHE_DIR_VARIABLE) or user_cache_path("rasa_audio_intent")
        self.directory = Path(selected_directory).expanduser()

    def get_entry_path(self, namespace: str, key: str) -> Path:
        return self.directory / namespace / key[:2] / key

    def get_entry(self, namespace: str, key: str) -> bytes | None:
        try:
            file_content = self.get_entry_path(namespace, key).read_bytes()
        except OSError:
            return None
        data = file_content[_CHECKSUM_BYTES:]
        return data if file_content[:_CHECKSUM_BYTES] == _compute_checksum(data) else None

    def put_entry(self, namespace: str, key: str, data: bytes) -> None:
        try:
            write_atomically(self.get_entry_path(namespace, key), _compute_checksum(data) + data)
        except OSError as error:
            raise self.build_write_error(error) from error

    def try_put_entry(self, namespace: str, key: str, data: bytes) -> None:
        """Store an entry that is only an optimization. A read-only or full cache is logged once per directory."""
        try:
            self.put_entry(namespace, key, data)
        except AudioIntentError as error:
            if self.directory not in _unwritable_directories:
                _unwritable_directories.add(self.directory)
                logger.warning(f"{error} Continuing without caching.")

    def get_or_compute(self, namespace: str, key: str, compute_entry: Callable[[], bytes]) -> bytes:
        """Return the cached entry, or call `compute_entry` and store its result.

        For billed or slow computations: only one process computes, and only if the disk has space for the result.
        """
        if (data := self.get_entry(namespace, key)) is not None:
            return data
        with self._acquire_lock(namespace, key):
            if (data := self.get_entry(namespace, key)) is None:
                data = compute_entry()
                self.put_entry(namespace, key, data)
        return data

    def _acquire_lock(self, namespace: str, key: str) -> AbstractContextManager:
        # Keys share lock files, to avoid one file per entry. A lock is released when its process exits.
        lock_path = self.directory / "locks" / namespace / key[:3]
        try:
            lock_path.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(lock_path.parent).free < MIN_FREE_BYTES:
                raise OSError(errno.ENOSPC, f"its disk has less than {MIN_FREE_BYTES >> 20} MB free")
            return FileLock(lock_path).acquire()
        except OSError as error:
            raise self.build_write_error(error) from error

    def build_write_error(self, error: OSError) -> AudioIntentError:
        return AudioIntentError(
            f"Can't write to the cache in {self.directory}: {error.strerror}. "
            "Free disk space or set `cache_dir` to a writable directory; completed entries are kept."
        )


def _compute_checksum(data: bytes) -> bytes:
    # The initial value is 1, so that a file of zero bytes is not a valid empty entry.
    return zlib.crc32(data, 1).to_bytes(_CHECKSUM_BYTES, "big")
