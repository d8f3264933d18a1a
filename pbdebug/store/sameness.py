"""Reads a whole step without unpacking it, so that a diff can pass over the cells that are alike."""

from __future__ import annotations

import functools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pbdebug.store.codec import Codec, dumps, inflate
from pbdebug.store.database import Database

#: What a rule acts on even where both sides have it: a job, a gap, a fault or a refused value.
_EVENTFUL = re.compile(rb'"(?:started|looked|unknown|fault|predicted)":|,true\]')
_ROWS = """SELECT host, status, result, items FROM cells
    WHERE step = ? AND side = ? AND status IS NOT NULL AND status != 'running'"""
_SENT = "SELECT host, sent FROM tape WHERE step = ? AND sent IS NOT NULL ORDER BY host, item"
#: Before 3.32, SQLite takes at most 999 parameters.
_AT_ONCE = 900


class Packed(NamedTuple):
    #: Equal for two cells that can differ only in `results`. None if a rule must see the cell.
    shape: list[Any] | None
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
        self._part: Callable[[int | str | None], bytes | None] = functools.lru_cache(20_000)(
            self._read_part
        )

    def _blobs(self, numbers: Iterable[int | None]) -> dict[int | None, bytes | None]:
        """Unsealed, and each only once: most hosts share their result."""
        wanted, found = list(set(numbers) - {None}), dict[int | None, bytes | None]({None: None})
        for at in range(0, len(wanted), _AT_ONCE):
            some = wanted[at : at + _AT_ONCE]
            query = f"SELECT id, data FROM blobs WHERE id IN ({','.join('?' * len(some))})"
            found.update({n: self._unseal(data) for n, data in self._execute(query, some)})
        return found

    def _read_part(self, stored: int | str | None) -> bytes | None:
        """A part of a trace, or a label. Formats 1 and 2 have a label's text, and not its blob."""
        if not isinstance(stored, int):
            return dumps(stored).encode()
        data = self._blobs([stored])[stored]
        return None if data is None or _EVENTFUL.search(inflate(data)) else data

    def _sent(self, step: int) -> dict[int, list[bytes | None]]:
        rows, found = self._execute(_SENT, (step,)).fetchall(), defaultdict(list)
        data = self._blobs(number for _, number in rows)
        for host, number in rows:
            found[host].append(data[number])
        return found

    def read(self, step: int, side: int, with_sent: bool) -> dict[int, Packed]:
        """By host. `with_sent` makes the task's rendered arguments a part of its shape."""
        sent = self._sent(step) if with_sent else {}
        rows = self._execute(_ROWS, (step, side)).fetchall()
        every_item = json.loads(f"[{','.join(row[3] for row in rows)}]")
        of_items = [item[2] for items in every_item for item in items]
        data, part, found = self._blobs([*(row[2] for row in rows), *of_items]), self._part, {}
        for (host, status, result, _), items in zip(rows, every_item, strict=True):
            shape: list[Any] = [status, sent.get(host, ())]
            results, connected = [data[result]], False
            for label, own, item_result, *parts in items:
                shape += (part(label), own or "", *map(part, parts))
                results.append(data[item_result])
                connected = connected or len(parts) > 1
            found[host] = Packed(None if None in shape else shape, status, connected, results)
        return found
