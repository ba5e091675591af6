"""Adds a labeled recording to a manifest, in the form that `read_manifest` reads."""

import codecs
import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from rasa_audio_intent.runtime.cache import write_atomically
from rasa_audio_intent.training.manifest import (
    COLUMNS,
    FORMULA_PATTERN,
    LABELS_SUFFIX,
    ManifestError,
    find_header,
    translate_io_errors,
)


def write_recording(
    manifest: Path, file_name: str, audio: bytes, intent: str, text: str, entities: Mapping[str, Sequence[str]]
) -> list[str]:
    """Add or relabel the recording `file_name`, which must be unique. Return the columns that the manifest lacks.

    A missing `manifest` is created: as a CSV file if its name has a suffix, otherwise as a directory.
    """
    manifest = manifest.expanduser().resolve()
    text = " ".join(text.split())
    labels = {name: values[0] if len(values) == 1 else list(values) for name, values in entities.items() if values}
    with translate_io_errors("write", manifest):
        if manifest.is_dir() or not (manifest.exists() or manifest.suffix):
            sidecar = json.dumps({"text": text, "entities": labels}, ensure_ascii=False)
            _write_to_directory(manifest, file_name, audio, intent, sidecar)
            return []
        cells = {"intent": intent, "text": text, "entities": json.dumps(labels, ensure_ascii=False) if labels else ""}
        return _write_to_csv(manifest, file_name, audio, cells)


def _write_to_directory(directory: Path, file_name: str, audio: bytes, intent: str, sidecar: str) -> None:
    if any(not part or part.startswith(".") for part in intent.split("/")):
        raise ManifestError(f"The intent {intent!r} can't be a subdirectory of {directory}. Use a CSV manifest.")
    path = directory / intent / file_name
    write_atomically(path.with_suffix(LABELS_SUFFIX), sidecar.encode())
    write_atomically(path, audio)
    for outdated_path in set(directory.rglob(file_name)) - {path}:
        outdated_path.unlink()
        outdated_path.with_suffix(LABELS_SUFFIX).unlink(missing_ok=True)


def _write_to_csv(path: Path, file_name: str, audio: bytes, cells: dict[str, str]) -> list[str]:
    content = (path.read_bytes() if path.exists() else b"") or codecs.BOM_UTF8 + f"{','.join(COLUMNS)}\n".encode()
    lines = io.StringIO(content.decode(), newline="").readlines()
    header_index, delimiter, header = find_header(lines, path)
    line_ending = "\r\n" if lines[header_index].endswith("\r\n") else "\n"
    relative_path = f"{path.stem}_clips/{file_name}"
    cells = {"path": relative_path, **cells}
    row = io.StringIO()
    # Every cell is quoted, because a spreadsheet may split at another delimiter than the manifest's.
    writer = csv.writer(row, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator=line_ending)
    writer.writerow(_escape_formula(cells.get(column, "")) for column in header)
    kept_text = "".join(line for line in lines if relative_path not in line)
    separator = "" if kept_text.endswith(("\n", "\r")) else line_ending
    write_atomically(path.parent / relative_path, audio)
    write_atomically(path, (kept_text + separator + row.getvalue()).encode())
    return [column for column, cell in cells.items() if cell and column not in header]


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if FORMULA_PATTERN.match(cell) else cell
