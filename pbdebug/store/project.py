"""The `project` table: lists that belong to no one task, such as the names of the project's files."""

from __future__ import annotations

from typing import Any, Literal, get_args

from pbdebug.store.codec import Codec
from pbdebug.store.database import Database

#: rosters: a step's key, and variables. hostvars: a step's key, a host, and the blob of its variables.
Kind = Literal["tasks", "files", "looks", "rosters", "hostvars", "collections"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Project:
    def __init__(self, database: Database, codec: Codec, older: bool) -> None:
        self._execute, self._codec, self._is_older = database.execute, codec, older

    def put(self, kind: Kind, entries: list[Any]) -> None:
        row = (KINDS.index(kind), self._codec.dump(entries))
        self._execute("INSERT INTO project VALUES (NULL, ?, ?)", row)

    def get(self, kind: Kind) -> list[Any]:
        if self._is_older:
            return []
        rows = self._execute(
            "SELECT body FROM project WHERE kind = ? ORDER BY id", (KINDS.index(kind),)
        )
        return [entry for (body,) in rows.fetchall() for entry in self._codec.load(body)]
