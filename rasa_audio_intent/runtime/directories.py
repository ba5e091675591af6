"""Creates directories for generated files that may contain callers' audio."""

from contextlib import suppress
from pathlib import Path


def create_untracked_directory(directory: Path) -> None:
    """Create `directory` with a .gitignore that excludes all of it. An existing directory is left unchanged."""
    with suppress(FileExistsError):
        directory.mkdir(parents=True)
        (directory / ".gitignore").write_text("*\n")
