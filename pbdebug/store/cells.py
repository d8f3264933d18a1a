"""The `cells` table: what one side did on one step and host, as references to shared blobs."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

from pbdebug.model import Cell, Explanation, Item, Trace, failed, failures
from pbdebug.model.reading import read
from pbdebug.store.blobs import Blobs
from pbdebug.store.codec import dumps
from pbdebug.store.database import Database
from pbdebug.store.flows import Address, Flows

# A connection repeats over a host's tasks and a payload over a task's hosts, so each is a blob.
_TRACE_PARTS = (("connection", "origins", "temp_dir"), ("calls", "arguments"))
#: Enough for both sides of 2,000 hosts, whose connections come round again on every task.
_PARTS_KEPT = 4096
_MOST_MESSAGES = 10
_AT = " WHERE step = ? AND host = ? AND side = ?"


def clear_message(cell: Cell) -> str | None:
    """What Ansible has printed of a failure, as JSON. A loop item's label may be more than that."""
    if not failed(cell.status):
        return None
    results = [cell.result, *(item.result for item in cell.items if failed(item.status))]
    said = dict.fromkeys(filter(None, map(failures.of_result, results[:_MOST_MESSAGES])))
    return dumps(failures.ending("\n".join(said), 40))


class Cells:
    def __init__(self, database: Database, blobs: Blobs, flows: Flows) -> None:
        self._execute, self._blobs, self._flows = database.execute, blobs, flows
        #: A front end asks for the same cells again and again, and a long loop is slow to read.
        self.get = functools.lru_cache(8)(self._read)
        self._part = functools.lru_cache(_PARTS_KEPT)(self._read_part)

    def put(self, address: Address, cell: Mapping[str, Any]) -> Cell:
        """`cell` has the fields of `Cell`, as the probe sends them."""
        self.get.cache_clear()
        put = self._blobs.put
        rows, items = [], []
        for item in cell["items"]:
            parts = self._put_trace(item["trace"]) if item["trace"] else []
            value = item.get("value")
            more = [] if value is None else [put(value)]
            rows.append([put(item["label"]), item["status"], put(item["result"]), *parts, *more])
            items.append(
                Item(item["label"], item["status"], item["result"], self._trace(parts), value)
            )
        status, seconds, explanation = cell["status"], cell["seconds"], cell["explanation"]
        explained = Explanation(*explanation) if explanation else None
        flow = self._flows.get(address)
        made = Cell(status, seconds, cell["result"], tuple(items), explained, flow)
        blobs = (put(cell["result"]), put(explanation))
        self._execute(
            "REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*address, status, seconds, *blobs, dumps(rows), clear_message(made)),
        )
        return made

    def messages(self, step: int, side: int) -> dict[int, str]:
        """By host, what its failure said. Formats 1 and 2 do not have that."""
        query = "SELECT host, message FROM cells WHERE step = ? AND side = ? AND message NOT NULL"
        return {host: json.loads(text) for host, text in self._execute(query, (step, side))}

    def slowest(self, step: int) -> tuple[int, float] | None:
        query = "SELECT host, seconds FROM cells WHERE step = ? ORDER BY seconds DESC LIMIT 1"
        found: tuple[int, float] | None = self._execute(query, (step,)).fetchone()
        return found

    def put_result(self, address: Address, status: str, result: Any) -> None:
        """For a failure that the strategy finds after the task has ended."""
        self.get.cache_clear()
        message = clear_message(Cell(status, result=result))
        self._execute(
            "UPDATE cells SET status = ?, result = ?, message = ?" + _AT,
            (status, self._blobs.put(result), message, *address),
        )

    def put_status(self, address: Address, status: str) -> None:
        self.get.cache_clear()
        self._execute("UPDATE cells SET status = ?" + _AT, (status, *address))

    def copy_to(self, other: Cells, with_flows: bool) -> None:
        """The other recording has the same blobs already."""
        query = "SELECT step, host, side, status, seconds, result, explanation, items FROM cells"
        for *row, stored in self._execute(query):
            address, items = (row[0], row[1], row[2]), json.loads(stored)
            for item in items:
                item[0] = other._blobs.put(item[0]) if isinstance(item[0], str) else item[0]
            cell = self.get(address) if failed(row[3]) else None
            values = (*row, dumps(items), cell and clear_message(cell))
            other._execute("INSERT INTO cells VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            if with_flows and (flow := self._flows.get(address)) and flow.reads:
                other._flows.put(address, flow)

    def forget(self) -> None:
        """The blobs have been rewritten."""
        self.get.cache_clear()
        self._part.cache_clear()
        self._flows.forget()

    def _put_trace(self, trace: Mapping[str, Any]) -> list[int | None]:
        rest = dict(trace)
        parts = [{name: rest.pop(name) for name in part if name in rest} for part in _TRACE_PARTS]
        return [self._blobs.put(part) for part in (*parts, rest)]

    def _read(self, address: Address) -> Cell | None:
        query = "SELECT status, seconds, result, explanation, items FROM cells"
        row, get = self._execute(query + _AT, address).fetchone(), self._blobs.get
        if row is None:
            return None
        items = tuple(self._item(*each) for each in json.loads(row[4]))
        explained = Explanation(*get(row[3])) if row[3] else None
        return Cell(row[0], row[1], get(row[2]), items, explained, self._flows.get(address))

    def _item(self, label: int | str | None, status: str | None, result: int, *rest: int) -> Item:
        get, has_value = self._blobs.get, len(rest) in (1, 4)
        trace = self._trace(rest[: len(rest) - has_value])
        text = get(label) if isinstance(label, int) else label  # formats 1 and 2 have the text
        return Item(text, status, get(result), trace, get(rest[-1]) if has_value else None)

    def _trace(self, parts: Sequence[int | None]) -> Trace | None:
        fields: dict[str, Any] = {}
        for part in parts:
            fields.update(self._part(part))
        return Trace(**fields) if parts else None

    def _read_part(self, number: int) -> dict[str, Any]:
        """Only the fields that it has, so that those which many traces share are read once."""
        data = self._blobs.get(number)
        part = read(Trace, {"engine": "", **data})
        return {name: getattr(part, name) for name in data}
