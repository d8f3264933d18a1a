"""The `flows` and `absences` tables: what each task depends on, and what the run left out."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from pbdebug.model.reading import read
from pbdebug.probe.rows import Absence, Flow, Read
from pbdebug.store.blobs import Blobs
from pbdebug.store.codec import Codec, dumps
from pbdebug.store.database import Database

#: Step, host and side.
Address = tuple[int, int, int]
_AT = " WHERE step = ? AND host = ? AND side = ?"


class Flows:
    def __init__(self, database: Database, blobs: Blobs, codec: Codec, older: bool) -> None:
        self._execute, self._blobs = database.execute, blobs
        self._decoded = functools.lru_cache(1024)(lambda blob: read(Flow, blobs.get(blob)))
        #: For formats 1 and 2, by step: they have only the names in the task's text.
        self._named: dict[int, Flow] = {}
        self._codec, self._is_older = codec, older
        self._absences: set[str] = set()

    def note_names(self, step: int, names: Iterable[str]) -> None:
        self._named[step] = Flow([Read(name, [], "", True, "", []) for name in names], [], [])

    def put(self, address: Address, flow: Flow | None) -> None:
        if flow is None:
            self._execute("DELETE FROM flows" + _AT, address)
        else:
            row = (*address, self._blobs.put(flow))
            self._execute("REPLACE INTO flows VALUES (?, ?, ?, ?)", row)

    def get(self, address: Address) -> Flow | None:
        if self._is_older:
            return self._named.get(address[0])
        row = self._execute("SELECT flow FROM flows" + _AT, address).fetchone()
        return self._decoded(row[0]) if row else None

    def forget(self) -> None:
        """The blobs have been rewritten."""
        self._decoded.cache_clear()

    def put_absence(self, absence: Absence) -> None:
        """Both sides of a twin run, and each worker's part of a run, report the same ones."""
        if (text := dumps(absence)) not in self._absences:
            self._absences.add(text)
            self._execute("INSERT INTO absences VALUES (NULL, ?)", (self._codec.dump(absence),))

    def absences(self) -> list[Absence]:
        if self._is_older:
            return []
        rows = self._execute("SELECT body FROM absences ORDER BY id")
        return [read(Absence, self._codec.load(body)) for (body,) in rows]
