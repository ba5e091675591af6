"""Reads a manifest of labeled recordings: a CSV file, or a directory with one subdirectory per intent."""

import csv
import io
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

from rasa_audio_intent.errors import AudioIntentError, format_suggestion
from rasa_audio_intent.text.examples import FALLBACK_INTENT

_REQUIRED_COLUMNS = ("path", "intent")
COLUMNS = (*_REQUIRED_COLUMNS, "text", "entities")
# In a directory, NAME.labels.json holds the `text` and `entities` of the recording NAME.
LABELS_SUFFIX = ".labels.json"
# A spreadsheet evaluates such a cell, unless an apostrophe precedes it. Reading removes one apostrophe.
FORMULA_PATTERN = re.compile(r"'*[=+\-@]")
_DELIMITERS = ",;\t|"
# Sidecar and file manager metadata files. Every other file is treated as audio, regardless of its suffix.
_SIDECAR_SUFFIXES = {".csv", ".db", ".ini", ".json", ".md", ".tsv", ".txt", ".yaml", ".yml"}


class ManifestError(AudioIntentError):
    """A manifest can't be read, or is ambiguous."""


@dataclass(frozen=True)
class Recording:
    path: Path
    intent: str  # the full name, such as "faq/hours"
    text: str = ""
    entities: tuple[tuple[str, str], ...] | None = None  # (name, value); None if the manifest does not label them


def read_manifest(path: str | Path) -> list[Recording]:
    """Return at least one recording; every file exists. Paths in a CSV file are relative to its directory."""
    path = Path(path).expanduser()
    with translate_io_errors("read", path):
        recordings = list(_read_directory(path) if path.is_dir() else _read_csv(path))
    if not recordings:
        raise ManifestError(
            f"The manifest {path} has no recordings. Pass a CSV file with a `path,intent` row for each, "
            "or a directory with one subdirectory of audio files per intent."
        )
    return recordings


def check_intents(recordings: Iterable[Recording], intents: Collection[str]) -> None:
    """Raise `ManifestError` if a label is neither in `intents` nor `FALLBACK_INTENT`."""
    for recording in recordings:
        if recording.intent != FALLBACK_INTENT and recording.intent not in intents:
            raise ManifestError(
                f"{recording.path} is labeled {recording.intent!r}, which has no examples in the bot. "
                f"{format_suggestion(recording.intent, intents)} "
                f"Label a clip that should be rejected {FALLBACK_INTENT!r}."
            )


@contextmanager
def translate_io_errors(operation: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ManifestError(f"Can't {operation} the manifest {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ManifestError(f'The manifest {path} is not UTF-8 text. Save it as "CSV UTF-8".') from error


def _read_directory(directory: Path) -> Iterator[Recording]:
    files = (Path(parent, name) for parent, _, names in os.walk(directory, followlinks=True) for name in names)
    for file in sorted(files):
        *intent_parts, name = file.relative_to(directory).parts
        is_hidden = any(part.startswith(".") or part == "__MACOSX" for part in (*intent_parts, name))
        if intent_parts and not is_hidden and file.suffix.lower() not in _SIDECAR_SUFFIXES:
            yield _apply_sidecar_labels(Recording(file, normalize("NFC", "/".join(intent_parts))))


def _apply_sidecar_labels(recording: Recording) -> Recording:
    if not (path := recording.path.with_suffix(LABELS_SUFFIX)).is_file():
        return recording
    try:
        labels = json.loads(path.read_bytes())
        if not isinstance(labels, dict) or not isinstance(text := labels.get("text", ""), str):
            raise ValueError("expected a JSON object whose `text` is a string.")
        entities = _parse_entities(json.dumps(labels["entities"])) if "entities" in labels else None
    except ValueError as error:
        raise ManifestError(f"{path}: {error}") from error
    return replace(recording, text=normalize("NFC", " ".join(text.split())), entities=entities)


def _read_csv(path: Path) -> Iterator[Recording]:
    lines = io.StringIO(path.read_text("utf-8-sig")).readlines()
    header_index, delimiter, header = find_header(lines, path)
    rows = csv.reader(lines[header_index + 1 :], delimiter=delimiter, skipinitialspace=True)
    line_number = header_index + 2
    try:
        for row in rows:
            cells = [_unescape_formula(cell.strip()) for cell in row]
            # Concatenated files repeat their header.
            if any(cells) and _normalize_column_names(cells) != header:
                yield _parse_row(header, cells, path.parent)
            line_number = header_index + 2 + rows.line_num
    except (ValueError, csv.Error) as error:
        raise ManifestError(f"{path}, line {line_number}: {error}") from error


def find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """Return the header's line index, delimiter and column names. Earlier lines are treated as a title."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            names = _normalize_column_names(line.split(delimiter))
            if set(_REQUIRED_COLUMNS) <= set(names):
                if duplicates := [name for name in COLUMNS if names.count(name) > 1]:
                    raise ManifestError(
                        f"{path}, line {index + 1}: two columns are called `{duplicates[0]}`. Keep one."
                    )
                return index, delimiter, names
    raise ManifestError(f"The manifest {path} has no header. Its first row must name the columns `path` and `intent`.")


def _unescape_formula(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA_PATTERN.match(cell) else cell


def _normalize_column_names(cells: list[str]) -> list[str]:
    return [cell.strip().strip('\ufeff"').strip().lower() for cell in cells]


def _parse_row(header: list[str], cells: list[str], directory: Path) -> Recording:
    if any(cells[len(header) :]):
        raise ValueError("there are more cells than columns. Put double quotes around a cell that holds the delimiter.")
    raw_row = dict(zip(header, cells + [""] * len(header)))
    row = {column: normalize("NFC", cell) for column, cell in raw_row.items()}
    for column in _REQUIRED_COLUMNS:
        if not row[column]:
            raise ValueError(f"the `{column}` cell is empty. Fill it in or delete the row.")
    if any("\n" in row.get(column, "") for column in ("path", "intent", "text")):
        raise ValueError("a cell runs over several lines. Close its double quotes, or remove the line break.")
    entities = _parse_entities(row["entities"]) if "entities" in row else None
    return Recording(
        resolve_audio_path(raw_row["path"], directory), row["intent"], " ".join(row.get("text", "").split()), entities
    )


def resolve_audio_path(cell: str, directory: Path) -> Path:
    # Explorer's "Copy as path" adds quotes, and macOS stores file names in decomposed form (NFD).
    name = os.path.expanduser(cell.strip('"').replace("\\", "/"))
    for candidate in name, normalize("NFC", name), normalize("NFD", name):
        if (directory / candidate).is_file():
            return directory / candidate
    raise ValueError(f"there is no file {cell}. Make the path relative to this file's directory, {directory}.")


def _parse_entities(cell: str) -> tuple[tuple[str, str], ...]:
    try:
        labels = json.loads(cell or "{}").items()
        pairs = [(name, value) for name, label in labels for value in (label if isinstance(label, list) else [label])]
        if all(isinstance(value, str | int | float) for _, value in pairs):
            return tuple(sorted((name, str(value)) for name, value in pairs))
    except (ValueError, AttributeError):
        pass
    raise ValueError(f'the entities must be JSON like {{"size": "large", "topping": ["ham", "egg"]}}, not {cell!r}.')
