"""Opens a recording with the user's key, or else shows the part that is in clear."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pbdebug.keys import keyring
from pbdebug.model import Cell, LogEntry, UsageError
from pbdebug.store import clear_parts, files, sameness, sealing
from pbdebug.store.recording import Json, Recording, readable

_SEALED = "This is sealed."


class _WithoutKey(Recording):
    def _bodies(self, table: str) -> list[dict[str, Any]]:
        bodies = [body for (body,) in self._rows(table, "body")]
        if table == "run":
            why = f"{keyring().why_closed()}, for `pbdebug share RECORDING --record FILE --to KEY`"
            return [{**body, "sealed": why} for body in bodies]
        if table == "steps":
            return [clear_parts.step_without_key(*each) for each in enumerate(bodies)]
        return list(map(clear_parts.finding_without_key, bodies))

    def _events(self) -> list[LogEntry]:
        return []

    def _reason(self, stored: str | int) -> str:
        return stored if isinstance(stored, str) else _SEALED

    def source(self, name: str) -> str | None:
        return None

    def output_length(self, side: int) -> int:
        return 1

    def output(self, side: int, start: int, count: int) -> list[str]:
        return [_SEALED][start:][:count]

    def variable_changes(self, side: int, host: int, until: int) -> list[tuple[int, Json]]:
        return []

    def cell(self, step: int, host: int, side: int) -> Cell | None:
        query = (
            "SELECT status, seconds, message FROM cells WHERE step = ? AND host = ? AND side = ?"
        )
        with readable(self.path):
            row = self._execute(query, (step, host, side)).fetchone()
            return (
                Cell(row[0], row[1], {"msg": json.loads(row[2])} if row[2] else None)
                if row
                else None
            )

    def packed(self, step: int, side: int, with_sent: bool) -> dict[int, sameness.Packed]:
        return {}


def open_recording(path: Path) -> Recording:
    with readable(path):
        database = files.open_read_only(path)
        try:
            older = database.execute("PRAGMA user_version").fetchone()[0] < 3
            grants = [] if older else sealing.grants(database)
            key = keyring().open(grants) if grants else None
        except BaseException:
            database.close()
            raise
        return _WithoutKey(path, database) if grants and not key else Recording(path, database, key)


def share(source: Path, path: Path, readers: Iterable[str] | None) -> None:
    """With None for `readers`, the copy is not sealed. Nothing is left at `path` if it fails."""
    recording = open_recording(source)
    try:
        if isinstance(recording, _WithoutKey):
            raise UsageError(f"{source} cannot be shared: {keyring().why_closed()}.")
        copy = (
            Recording(path, files.create(path))
            if readers is None
            else Recording.create(path, readers)
        )
        try:
            recording.copy_to(copy)
        except BaseException:
            path.unlink()
            raise
        finally:
            copy.close()
    finally:
        recording.close()
