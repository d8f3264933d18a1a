"""The `output` table: what Ansible has printed, with the lines between two commits in one row."""

from __future__ import annotations

import functools

from pbdebug.store.codec import Codec
from pbdebug.store.database import Database

_MOST_LINES = 500  # in a row


class Output:
    def __init__(self, database: Database, codec: Codec) -> None:
        self._execute, self._codec = database.execute, codec
        #: By side: the lines that are not in a row yet, and how many are.
        self._pending: tuple[list[str], list[str]] = ([], [])
        self._written = [0, 0]
        self._row = functools.lru_cache(16)(self._read)

    def add(self, side: int, text: str) -> None:
        self._pending[side].append(text)
        if len(self._pending[side]) >= _MOST_LINES:
            self.flush()

    def flush(self) -> None:
        for side, lines in enumerate(self._pending):
            if lines:
                row = (side, self._written[side], self._codec.dump(lines))
                self._execute("INSERT INTO output VALUES (?, ?, ?)", row)
                self._written[side] += len(lines)
                lines.clear()

    def _read(self, stored: bytes | str) -> list[str]:
        lines = self._codec.load(stored)
        return [lines] if isinstance(lines, str) else lines  # formats 1 and 2 have one in a row

    def length(self, side: int) -> int:
        query = "SELECT line, text FROM output WHERE side = ? ORDER BY line DESC LIMIT 1"
        last = self._execute(query, (side,)).fetchone()
        return (int(last[0]) + len(self._row(last[1])) if last else 0) + len(self._pending[side])

    def lines(self, side: int, start: int, count: int) -> list[str]:
        query = """SELECT line, text FROM output WHERE side = ?1 AND line < ?2 + ?3 AND line >=
            (SELECT coalesce(max(line), 0) FROM output WHERE side = ?1 AND line <= ?2) ORDER BY line"""
        rows = self._execute(query, (side, start, count)).fetchall()
        found = [line for _, stored in rows for line in self._row(stored)]
        first = rows[0][0] if rows else 0
        if first + len(found) == self._written[side]:
            found += self._pending[side]
        return found[start - first :][:count]
