"""The `tape` table: what each action was given and answered, for a later run to be answered from."""

from __future__ import annotations

from typing import Any

from pbdebug.probe.rows import Mismatch, RecordedItem
from pbdebug.store.blobs import Blobs
from pbdebug.store.database import Database

#: The step and host of what the main process drew.
MAIN = -1


class Tape:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._execute, self._blobs = database.execute, blobs

    def put(self, step: int, host: int, take: RecordedItem) -> None:
        # Most hosts are sent the same, so that is a blob of its own.
        sent, rest = self._blobs.put(take.sent), self._blobs.put(take._replace(sent=None))
        self._execute(
            "REPLACE INTO tape VALUES (?, ?, ?, ?, ?)", (step, host, take.item, sent, rest)
        )

    def recorded_items(self, step: int, host: int) -> list[RecordedItem]:
        query = "SELECT sent, take FROM tape WHERE step = ? AND host = ? ORDER BY item"
        found = []
        for sent, rest in self._execute(query, (step, host)).fetchall():
            take = RecordedItem(*self._blobs.get(rest))
            mismatch = Mismatch(*take.mismatch) if take.mismatch else None
            found.append(take._replace(sent=self._blobs.get(sent), mismatch=mismatch))
        return found

    def callers(self, step: int) -> int:
        """The hosts on which the step called an action that reaches a host, as bits."""
        query = "SELECT DISTINCT host FROM tape WHERE step = ? AND sent IS NOT NULL"
        return sum(1 << host for (host,) in self._execute(query, (step,)))

    def sent(self, step: int, host: int) -> list[dict[str, Any]]:
        """In the loop's order."""
        query = "SELECT sent FROM tape WHERE step = ? AND host = ? AND sent NOT NULL ORDER BY item"
        return [self._blobs.get(n) for (n,) in self._execute(query, (step, host)).fetchall()]
