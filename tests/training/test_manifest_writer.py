import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rasa_audio_intent.training.manifest import ManifestError, read_manifest
from rasa_audio_intent.training.manifest_writer import write_recording

CELL_TEXTS = st.text("=+-@'\",;|\t\r\n <>aé\\", max_size=12)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(text=CELL_TEXTS, value=CELL_TEXTS, manifest_name=st.sampled_from(["list.csv", "=list.csv", "recordings"]))
@example(text='=HYPERLINK("x","y")', value="=1+1", manifest_name="list.csv")
@example(text="'=1", value="+12025550100", manifest_name="list.csv")
def test_labels_round_trip_and_no_cell_is_a_formula(text, value, manifest_name):
    with tempfile.TemporaryDirectory() as directory:
        manifest = Path(directory, manifest_name)
        write_recording(manifest, "1.wav", b"audio", "order", text, {"drink": [value]})
        (recording,) = read_manifest(manifest)
        assert (recording.text, recording.entities) == (" ".join(text.split()), (("drink", value),))
        assert recording.path.read_bytes() == b"audio"
        if manifest.is_file():
            _, row = csv.reader(manifest.read_text("utf-8-sig").splitlines())
            assert not any(cell.startswith(tuple("=+-@\t\r")) for cell in row)


def test_existing_csv_keeps_its_title_delimiter_columns_and_rows(tmp_path):
    (tmp_path / "old.wav").touch()
    original_content = b"My tests\r\nIntent;Speaker;Path\r\nhours;A;old.wav"
    (manifest := tmp_path / "list.csv").write_bytes(original_content)
    assert write_recording(manifest, "1.wav", b"", "order", "a tea", {}) == ["text"]
    assert manifest.read_bytes() == original_content + b'\r\n"order";"";"list_clips/1.wav"\r\n'
    assert [recording.intent for recording in read_manifest(manifest)] == ["hours", "order"]


def test_file_without_header_is_not_overwritten(tmp_path):
    (manifest := tmp_path / "list.csv").write_text("notes")
    with pytest.raises(ManifestError, match="has no header"):
        write_recording(manifest, "1.wav", b"", "order", "", {})
    assert manifest.read_text() == "notes"


def test_intent_cannot_name_a_path_outside_the_directory(tmp_path):
    with pytest.raises(ManifestError, match="can't be a subdirectory"):
        write_recording(tmp_path / "recordings", "1.wav", b"", "../order", "", {})


def test_malformed_sidecar_is_named(tmp_path):
    write_recording(tmp_path, "1.wav", b"", "order", "", {})
    (tmp_path / "order" / "1.labels.json").write_text("[]")
    with pytest.raises(ManifestError, match=r"1\.labels\.json: expected a JSON object"):
        read_manifest(tmp_path)
