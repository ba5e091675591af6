"""The SQLite database of captured turns, which all workers of a server share. docs/options.md has its format."""

import json
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rasa_audio_intent.capture.turn import SpokenTurn
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.runtime.directories import create_untracked_directory
from rasa_audio_intent.text.parses import get_full_intent

FORMAT_VERSION = 1
DATABASE_NAME = "turns.sqlite3"
# The tracker store and the logs may be on the same disk, so capture stops before it is full.
MIN_FREE_BYTES = 100_000_000
_SECONDS_PER_DAY = 86_400
_BUSY_TIMEOUT_SECONDS = 10
_DELETION_BATCH_SIZE = 200

_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS turns (
    id TEXT PRIMARY KEY, captured_at REAL NOT NULL, expires_at REAL NOT NULL, channel TEXT NOT NULL,
    sender TEXT NOT NULL, intent TEXT NOT NULL, text TEXT NOT NULL, doubts TEXT NOT NULL, priority REAL NOT NULL,
    review TEXT
);
CREATE TABLE IF NOT EXISTS contents (
    id TEXT PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    context TEXT NOT NULL, parse TEXT NOT NULL, audio BLOB NOT NULL
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_FILTER_SQL = """
FROM turns WHERE expires_at > :now
    AND (:status = '' OR (:status = 'reviewed') = (review IS NOT NULL))
    AND (:doubt = '' OR instr(doubts, '"' || :doubt || '"'))
    AND :intent IN ('', intent) AND :channel IN ('', channel)
    AND (:search IN ('', sender) OR instr(casefold(text), casefold(:search)))
"""
_JSON_COLUMNS = ("doubts", "review", "context", "parse")

StoredTurn = dict[str, Any]  # by column name, with the JSON columns decoded


class CaptureError(AudioIntentError):
    """The capture database can't be read or written."""


class MissingTurnError(AudioIntentError):
    def __init__(self) -> None:
        super().__init__("This turn has been deleted or has expired.")


@dataclass(frozen=True)
class TurnFilter:
    """An empty field matches every turn."""

    status: str = ""  # "new" or "reviewed"
    doubt: str = ""  # a key of `DOUBT_WEIGHTS`
    intent: str = ""
    channel: str = ""
    search: str = ""  # a substring of the transcript, or a whole sender id


@dataclass(frozen=True)
class CaptureStore:
    """Every method blocks, and opens a connection of its own, so any thread or process may call it."""

    directory: Path

    def add_turn(self, turn: SpokenTurn, retention_days: float) -> None:
        row = {
            "id": turn.id,
            "captured_at": turn.timestamp,
            "expires_at": turn.timestamp + retention_days * _SECONDS_PER_DAY,
            "channel": turn.channel_name,
            "sender": turn.sender_id,
            "intent": get_full_intent(turn.parse["intent"]["name"], turn.parse),
            # If the caller chose a button, the parse's text is its payload.
            "text": turn.parse.get("button") or turn.parse["text"] or "",
            "doubts": json.dumps(turn.list_doubts()),
            "priority": turn.compute_priority(),
        }
        content = turn.id, json.dumps(asdict(turn.context)), json.dumps(turn.parse), turn.clip.to_bytes("FLAC")
        with self._open_transaction() as database:
            if shutil.disk_usage(self.directory).free < MIN_FREE_BYTES:
                raise CaptureError(f"The disk of {self.directory} has less than {MIN_FREE_BYTES / 1e6:g} MB free.")
            database.execute(f"INSERT INTO turns ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            database.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", content)

    def list_turns(
        self, turn_filter: TurnFilter, limit: int, offset: int = 0, is_newest_first: bool = False
    ) -> tuple[list[StoredTurn], int]:
        """Return a page of the matching turns without their contents, and the count of all matching turns."""
        order = "captured_at DESC" if is_newest_first else "priority DESC, captured_at DESC"
        parameters = {**asdict(turn_filter), "now": time.time(), "limit": limit, "offset": offset}
        with self._open_transaction() as database:
            rows = database.execute(f"SELECT * {_FILTER_SQL} ORDER BY {order} LIMIT :limit OFFSET :offset", parameters)
            turns = [_decode_row(row) for row in rows]
            return turns, database.execute(f"SELECT count(*) {_FILTER_SQL}", parameters).fetchone()[0]

    def list_filter_values(self) -> dict[str, list[str]]:
        with self._open_transaction() as database:
            return {
                column: [row[0] for row in database.execute(f"SELECT DISTINCT {column} FROM turns ORDER BY 1")]
                for column in ("intent", "channel")
            }

    def get_turn(self, turn_id: str) -> StoredTurn:
        return _decode_row(self._select_turn("turns.*, context, parse", turn_id))

    def get_audio(self, turn_id: str) -> bytes:
        """Return the turn's clip as a FLAC file."""
        return self._select_turn("audio", turn_id)["audio"]

    def set_review(self, turn_id: str, review: dict[str, Any]) -> None:
        with self._open_transaction() as database:
            database.execute("UPDATE turns SET review = ? WHERE id = ?", (json.dumps(review), turn_id))

    def delete_turn(self, turn_id: str) -> None:
        with self._open_transaction() as database:
            database.execute("DELETE FROM turns WHERE id = ?", (turn_id,))

    def delete_expired_turns(self, channel_name: str, retention_days: float) -> None:
        """Delete every expired turn, and those of `channel_name` that a reduced `retention_days` no longer covers."""
        now = time.time()
        query = "SELECT id FROM turns WHERE expires_at <= ? OR (channel = ? AND captured_at <= ?) LIMIT ?"
        parameters = now, channel_name, now - retention_days * _SECONDS_PER_DAY, _DELETION_BATCH_SIZE
        # Short transactions keep the rollback journal small, and let other workers write in between.
        deleted_count = _DELETION_BATCH_SIZE
        while deleted_count == _DELETION_BATCH_SIZE:
            with self._open_transaction() as database:
                deleted_count = database.execute(f"DELETE FROM turns WHERE id IN ({query})", parameters).rowcount

    def _select_turn(self, columns: str, turn_id: str) -> sqlite3.Row:
        query = f"SELECT {columns} FROM turns JOIN contents USING (id) WHERE id = ? AND expires_at > ?"
        with self._open_transaction() as database:
            if (row := database.execute(query, (turn_id, time.time())).fetchone()) is None:
                raise MissingTurnError
            return row

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Create the database if it is missing, so that the directory can be deleted while the server runs."""
        path = self.directory / DATABASE_NAME
        try:
            if not path.exists():
                create_untracked_directory(self.directory)
                path.touch(mode=0o600)
            with closing(sqlite3.connect(path, _BUSY_TIMEOUT_SECONDS)) as database:
                _prepare_connection(database, path)
                with database:
                    yield database
        except (OSError, sqlite3.Error) as error:
            raise CaptureError(f"Can't use the capture database {path}: {error}.") from error


def _prepare_connection(database: sqlite3.Connection, path: Path) -> None:
    database.row_factory = sqlite3.Row
    database.create_function("casefold", 1, str.casefold, deterministic=True)
    # `secure_delete` overwrites deleted audio, which would otherwise remain in the file's free space.
    database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version == 0:
        database.executescript(_SCHEMA)
    elif version != FORMAT_VERSION:
        raise CaptureError(
            f"{path} has format version {version}, but this release reads version {FORMAT_VERSION}. "
            "Upgrade rasa-audio-intent, or set another `capture_directory`."
        )


def _decode_row(row: sqlite3.Row) -> StoredTurn:
    return {name: json.loads(value) if name in _JSON_COLUMNS and value else value for name, value in dict(row).items()}
