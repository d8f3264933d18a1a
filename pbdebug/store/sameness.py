"""Reads a whole step without unpacking it, so that a diff can pass over the cells that are alike."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pbdebug.store.codec import Codec, dumps, inflate
from pbdebug.store.database import Database

#: What a rule acts on even where both sides have it: a job, a gap, a fault or a refused value.
_EVENTFUL = re.compile(rb'"(?:started|looked|unknown|fault|predicted)":|,true\]')
_ROWS = """SELECT host, status, data, items FROM cells LEFT JOIN blobs ON blobs.id = result
    WHERE step = ? AND side = ? AND status IS NOT NULL AND status != 'running'"""


class Packed(NamedTuple):
    #: Equal for two cells that can differ only in `results`. None if a rule must see the cell.
    shape: tuple[Any, ...] | None
    status: str
    connected: bool
    #: The task's, then each loop item's.
    results: list[bytes | None]


def text(packed: bytes | None) -> str:
    """A result's JSON."""
    return inflate(packed).decode() if packed else "null"


class Steps:
    def __init__(self, database: Database, codec: Codec) -> None:
        self._execute, self._unseal = database.execute, codec.unseal
        self._part: Callable[[int], bytes | None] = functools.lru_cache(20_000)(self._read_part)

    def _data(self, number: int | None) -> bytes | None:
        query = "SELECT data FROM blobs WHERE id = ?"
        return self._unseal(self._execute(query, (number,)).fetchone()[0]) if number else None

    def _read_part(self, number: int) -> bytes | None:
        data = self._data(number)
        return None if data is None or _EVENTFUL.search(inflate(data)) else data

    def _label(self, stored: int | str | None) -> bytes | None:
        """Formats 1 and 2 have the text, and not its blob."""
        return self._part(stored) if isinstance(stored, int) else dumps(stored).encode()

    def read(self, step: int, side: int) -> dict[int, Packed]:
        """By host."""
        rows = self._execute(_ROWS, (step, side)).fetchall()
        every_item = json.loads(f"[{','.join(row[3] for row in rows)}]")
        found = {}
        for (host, status, data, _), items in zip(rows, every_item, strict=True):
            shape: list[Any] = [status]
            results, connected = [data and self._unseal(data)], False
            for label, own, item_result, *parts in items:
                shape += (self._label(label), own or "", *map(self._part, parts))
                results.append(self._data(item_result))
                connected = connected or len(parts) > 1
            found[host] = Packed(
                None if None in shape else tuple(shape), status, connected, results
            )
        return found
