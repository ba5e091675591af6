"""A digest of this package's source and data files, for the keys of Rasa's training cache.

Rasa hashes only the source of the component class, so it cannot detect a change in the code that the class calls.
"""

from importlib.metadata import version
from pathlib import Path

from rasa_audio_intent.runtime.cache import compute_digest, compute_file_digest

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The import contracts in pyproject.toml forbid `components` to import these. A new package is hashed by default.
_EXCLUDED_PACKAGES = ("calls", "capture", "channels", "cli", "evaluation")


def compute_source_digest(package_directory: Path) -> str:
    """Hash the relative path and content of every file in `package_directory` that training can depend on."""
    file_digests = {}
    for path in package_directory.rglob("*"):
        relative_path = path.relative_to(package_directory)
        is_generated = any(part == "__pycache__" or part.startswith(".") for part in relative_path.parts)
        if path.is_file() and not is_generated and relative_path.parts[0] not in _EXCLUDED_PACKAGES:
            file_digests[relative_path.as_posix()] = compute_file_digest(path)
    return compute_digest(file_digests)


# Computed at import time: if the files are upgraded while a process is running, it still trains with the old code.
_SOURCE_DIGEST = compute_source_digest(PACKAGE_DIRECTORY)


def compute_fingerprint(*inputs: object) -> str:
    """Hash a component's `inputs`, which must be JSON values, with the package's version and source digest."""
    return compute_digest(version("rasa-audio-intent"), _SOURCE_DIGEST, *inputs)
