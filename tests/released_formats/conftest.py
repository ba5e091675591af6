"""`fixtures/` holds files that release 0.1.0 wrote, and its results in `expected.json`. See `make_fixtures.py`."""

import json
import shutil
from pathlib import Path

import pytest

from rasa_audio_intent import AudioClip

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"


@pytest.fixture(autouse=True)
def work_directory(tmp_path, monkeypatch):
    """Run each test in a copy of the fixtures, because the stored options and reports hold relative paths."""
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "fixtures"))


@pytest.fixture(scope="session")
def expected():
    return json.loads((FIXTURE_DIRECTORY / "expected.json").read_bytes())


@pytest.fixture(scope="session")
def clips():
    return {path.name: AudioClip.from_file(path) for path in sorted((FIXTURE_DIRECTORY / "clips").iterdir())}
