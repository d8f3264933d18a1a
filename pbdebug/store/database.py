"""The connection to a recording that is being written, which no reader can hold up."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

#: Seconds. An ordinary reader holds its lock for milliseconds.
_PATIENCE = 1.0
# A rollback journal, not WAL: the file alone is whole between commits, because users copy it
# alone, and reading it creates nothing beside it. secure_delete is for secrets learned late.
_SETTINGS = "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF;"


class Writer:
    """Where another process keeps the file locked, it goes on in a new file of the same name."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._connect()

    def _connect(self) -> None:
        self._database = sqlite3.connect(
            self._path, _PATIENCE, isolation_level="IMMEDIATE", check_same_thread=False
        )
        self._database.executescript(_SETTINGS)

    def executescript(self, script: str) -> None:
        self._database.executescript(script)

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> sqlite3.Cursor:
        try:
            return self._database.execute(sql, parameters)
        except sqlite3.OperationalError as error:
            self._move(error)
            return self._database.execute(sql, parameters)

    def commit(self) -> None:
        try:
            self._database.commit()
        except sqlite3.OperationalError as error:
            self._move(error)

    def rollback(self) -> None:
        self._database.rollback()

    def close(self) -> None:
        self._database.close()

    def _move(self, error: sqlite3.OperationalError) -> None:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise error
        # A commit that found the file busy leaves its transaction open, and `serialize` reads that.
        unsaved = self._database.in_transaction
        data = self._database.serialize() if unsaved else self._path.read_bytes()
        draft = self._path.with_name(f"{self._path.name}.{os.getpid()}")
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
        self._database.close()
        draft.replace(self._path)
        self._connect()


Database = sqlite3.Connection | Writer
