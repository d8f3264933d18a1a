"""Creates and opens the SQLite file. docs/recordings.md describes the format."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from pbdebug.model import UsageError
from pbdebug.store.database import Database, Writer

FORMAT = 3
APPLICATION_ID = int.from_bytes(b"pbdb")

#: Checking every page of a larger file would delay browsing it. A report always checks.
_ALWAYS_CHECKED = 32 << 20
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
BEGIN;
CREATE TABLE seal (reader TEXT PRIMARY KEY, wrapped TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE run (id INTEGER PRIMARY KEY, body TEXT NOT NULL, rest BLOB NOT NULL);
CREATE TABLE hosts (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE steps (id INTEGER PRIMARY KEY, body TEXT NOT NULL, groups TEXT NOT NULL, seconds TEXT NOT NULL, rest BLOB NOT NULL);
CREATE TABLE findings (id INTEGER PRIMARY KEY, body TEXT NOT NULL, rest BLOB NOT NULL);
CREATE TABLE events (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE output (side INTEGER, line INTEGER, text BLOB NOT NULL, PRIMARY KEY (side, line));
CREATE TABLE sources (id INTEGER PRIMARY KEY, name BLOB NOT NULL, blob INTEGER NOT NULL);
CREATE TABLE blobs (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, data BLOB NOT NULL);
CREATE TABLE cells (
    step INTEGER, host INTEGER, side INTEGER, status TEXT, seconds REAL NOT NULL,
    result INTEGER, explanation INTEGER, items TEXT NOT NULL, message TEXT, PRIMARY KEY (step, host, side)
) WITHOUT ROWID;
CREATE TABLE variables (
    side INTEGER, host INTEGER, step INTEGER, changes INTEGER NOT NULL, PRIMARY KEY (side, host, step)
) WITHOUT ROWID;
CREATE TABLE tape (
    step INTEGER, host INTEGER, item INTEGER, sent INTEGER, take INTEGER NOT NULL, PRIMARY KEY (step, host, item)
) WITHOUT ROWID;
CREATE TABLE flows (
    step INTEGER, host INTEGER, side INTEGER, flow INTEGER NOT NULL, PRIMARY KEY (step, host, side)
) WITHOUT ROWID;
CREATE TABLE absences (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE project (id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, body BLOB NOT NULL);
COMMIT;
"""


def create(path: Path) -> Writer:
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        raise UsageError(f"{path} exists, and pbdebug never overwrites a recording.") from None
    except OSError as error:
        raise UsageError(f"Cannot create the recording {path}: {error.strerror}.") from None
    try:
        database = Writer(path)
        database.executescript(_SCHEMA)
    except sqlite3.Error as error:
        path.unlink()
        raise UsageError(f"Cannot write the recording {path}: {error}.") from None
    return database


def _check_header(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file.")
        with path.open("rb") as file:
            header = file.read(100)
        size = path.stat().st_size
    except OSError as error:
        raise UsageError(f"Cannot read the recording {path}: {error.strerror}.") from None

    def number(start: int, length: int = 4) -> int:
        return int.from_bytes(header[start : start + length])

    is_sqlite = header.startswith(b"SQLite format 3\0")
    if not is_sqlite or (len(header) == 100 and number(68) != APPLICATION_ID):
        raise UsageError(f"{path} is not a pbdebug recording.")
    if number(60) > FORMAT:
        raise UsageError(
            f"{path} has the newer format {number(60)}; this pbdebug reads up to {FORMAT}. Upgrade it."
        )
    if (len(header) < 100 or size < number(16, 2) * number(28)) and not _journal(path).exists():
        raise UsageError(f"{path} is truncated: it ends after {size:,} bytes. Copy it again.")


def is_small(path: Path) -> bool:
    return path.stat().st_size < _ALWAYS_CHECKED


def check_pages(database: Database) -> None:
    """A copy taken during a commit has pages from before it and from after."""
    (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])


def _journal(path: Path) -> Path:
    return path.with_name(path.name + "-journal")


def open_read_only(path: Path) -> sqlite3.Connection:
    _check_header(path)
    database = sqlite3.connect(
        path.absolute().as_uri() + "?mode=ro", uri=True, check_same_thread=False, timeout=30
    )
    database.execute("PRAGMA trusted_schema = OFF")
    try:
        database.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.OperationalError:
        if not _journal(path).exists():
            raise
        # Killed in the middle of a commit. Rolling that back is a write, so do it on a copy.
        database.close()
        with tempfile.TemporaryDirectory(prefix="pbdebug-") as folder:
            copy = Path(folder, "copy")
            shutil.copy(path, copy)
            shutil.copy(_journal(path), _journal(copy))
            database = sqlite3.connect(copy, check_same_thread=False)
            database.execute("SELECT count(*) FROM sqlite_master")
    return database
