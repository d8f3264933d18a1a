"""JSON values stored once each, by content, so that storage grows with what differs."""

from __future__ import annotations

import json
from typing import Any

from pbdebug.store.codec import Codec, dumps
from pbdebug.store.database import Database

_CACHED_BELOW = 20_000
_MOST_CACHED = 1024


class Blobs:
    def __init__(self, database: Database, codec: Codec) -> None:
        self._database, self._codec = database, codec
        self._recent: dict[bytes, int] = {}
        self._small: dict[int, Any] = {}

    def put(self, value: Any) -> int | None:
        if value is None:
            return None
        data = dumps(value).encode()
        digest = self._codec.digest(data)
        if digest not in self._recent:
            if len(self._recent) > 50_000:
                self._recent.clear()
            execute = self._database.execute
            row = execute("SELECT id FROM blobs WHERE digest = ?", (digest,)).fetchone()
            insert = "INSERT INTO blobs VALUES (NULL, ?, ?)"
            self._recent[digest] = (
                row[0] if row else execute(insert, (digest, self._codec.pack(data))).lastrowid or 0
            )
        return self._recent[digest]

    def get(self, number: int | None) -> Any:
        """The value, which callers share and so must not change."""
        if number is None:
            return None
        if number in self._small:
            return self._small[number]
        (packed,) = self._database.execute(
            "SELECT data FROM blobs WHERE id = ?", (number,)
        ).fetchone()
        data = self._codec.unpack(packed)
        value = json.loads(data.decode())
        if len(data) < _CACHED_BELOW:
            if len(self._small) >= _MOST_CACHED:
                self._small.clear()
            self._small[number] = value
        return value

    def forget(self, number: int) -> None:
        self._database.execute("DELETE FROM blobs WHERE id = ?", (number,))
        self._recent.clear()
        self._small.pop(number, None)  # SQLite may give the number out again

    def rewritten(self) -> None:
        self._recent.clear()
        self._small.clear()
