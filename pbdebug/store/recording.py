"""Reads and writes one recording. Not thread-safe: the session holds a lock around it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pbdebug.model import (
    Cell,
    Depth,
    Finding,
    Group,
    HostSet,
    LogEntry,
    Run,
    Step,
    UsageError,
)
from pbdebug.model.reading import read
from pbdebug.model.steps import depth_of
from pbdebug.probe.protocol import Flow
from pbdebug.store import files, sameness
from pbdebug.store.blobs import Blobs, dumps
from pbdebug.store.cells import Cells
from pbdebug.store.database import Database
from pbdebug.store.erasing import Eraser
from pbdebug.store.flows import Address, Flows
from pbdebug.store.summary import Summary
from pbdebug.store.tape import Tape

Json = Mapping[str, Any]
_BULK_CACHE = 200_000  # KiB


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _array(documents: Iterable[str]) -> str:
    return f"[{','.join(documents)}]"


class Recording:
    def __init__(self, path: Path, database: Database) -> None:
        self.path = path
        self._database = database
        self._execute = database.execute
        self._blobs = Blobs(database)
        (self.format,) = self._execute("PRAGMA user_version").fetchone()
        self.flows = Flows(database, self._blobs, older=self.format < 3)
        self._cells = Cells(database, self._blobs, self.flows)
        #: Only for a run that is `taped`.
        self.tape = Tape(database, self._blobs)
        self._steps = sameness.Steps(database)

    @classmethod
    def create(cls, path: Path) -> Recording:
        return cls(path, files.create(path))

    @classmethod
    def open(cls, path: Path) -> Recording:
        with _readable(path):
            return cls(path, files.open_read_only(path))

    def cache_more(self) -> None:
        """For writing in bulk: each blob is looked up at a random page of the index of digests."""
        self._execute(f"PRAGMA cache_size = -{_BULK_CACHE}")

    def commit(self) -> None:
        self._database.commit()

    def close(self) -> None:
        self._database.close()

    def put_run(self, run: Run) -> None:
        body = {**_fields(run), "sides": [_fields(side) for side in run.sides]}
        self._execute("REPLACE INTO run VALUES (0, ?)", (dumps(body),))

    def put_host(self, number: int, name: str) -> None:
        self._execute("REPLACE INTO hosts VALUES (?, ?)", (number, dumps(name)))

    def put_step(
        self, number: int, step: Step, groups: Sequence[Group], seconds: Sequence[float]
    ) -> None:
        tally = [(*group[:3], f"{group.hosts:x}", group.depth) for group in groups]
        row = (
            number,
            dumps(_fields(step)),
            dumps(tally),
            dumps([round(each, 4) for each in seconds]),
        )
        self._execute("REPLACE INTO steps VALUES (?, ?, ?, ?)", row)

    def put_finding(self, finding: Finding) -> None:
        body = {**_fields(finding), "hosts": f"{finding.hosts:x}"}
        self._execute("REPLACE INTO findings VALUES (?, ?)", (finding.id, dumps(body)))

    def put_event(self, number: int, event: LogEntry) -> None:
        self._execute("REPLACE INTO events VALUES (?, ?)", (number, dumps(event)))

    def put_output(self, side: int, line: int, text: str) -> None:
        self._execute("REPLACE INTO output VALUES (?, ?, ?)", (side, line, dumps(text)))

    def put_source(self, name: str, text: str) -> None:
        before = self._execute("SELECT blob FROM sources WHERE name = ?", (dumps(name),)).fetchone()
        # The name goes in too, so that no other row shares the blob and it can be deleted.
        blob = self._blobs.put([name, text])
        self._execute("REPLACE INTO sources VALUES (?, ?)", (dumps(name), blob))
        if before and before[0] != blob:  # it was sent again because more of it is secret now
            self._blobs.forget(before[0])

    def put_variables(self, side: int, host: int, step: int, changes: Json) -> None:
        """`changes` maps a name to [value], to what `put_value` gave, or to None where it went out of scope."""
        key = (side, host, step)
        query = "SELECT changes FROM variables WHERE side = ? AND host = ? AND step = ?"
        if earlier := self._execute(query, key).fetchone():  # a retry
            changes = {**self._blobs.get(earlier[0]), **changes}
        self._execute(
            "REPLACE INTO variables VALUES (?, ?, ?, ?)", (*key, self._blobs.put(changes))
        )

    def put_cell(self, address: Address, cell: Json) -> Cell:
        return self._cells.put(address, cell)

    def add_flow(self, address: Address, flow: Flow | None) -> None:
        """For a cell that may have been stored already."""
        self.flows.put(address, flow)
        self._cells.get.cache_clear()

    def put_status(self, address: Address, status: str) -> None:
        self._cells.put_status(address, status)

    def erase(self, eraser: Eraser) -> None:
        eraser.scrub(self._database)
        self._blobs.rewritten()
        self._cells.forget()

    def put_value(self, value: Any) -> int | None:
        """Store a variable's value by itself, for `put_variables` to refer to."""
        return self._blobs.put([value])

    def _rows(self, table: str, columns: str) -> list[list[Any]]:
        """Parsed as one document, as a call for each of a fleet's rows would delay opening."""
        rows = self._execute(f"SELECT {columns} FROM {table} ORDER BY id")
        parsed: list[list[Any]] = json.loads(_array(map(_array, rows)))
        return parsed

    def summary(self, thoroughly: bool = False) -> Summary:
        """Raises UsageError for a file that is damaged, as half a run could pass for a clean one."""
        with _readable(self.path), self.many_reads():
            run = next(read(Run, body) for (body,) in self._rows("run", "body"))
            files.check_pages(self.path, self._database, thoroughly or run.ended is None)
            summary = Summary(run)
            for (name,) in self._rows("hosts", "name"):
                summary.add_host(name)
            steps = self._rows("steps", "body, groups, seconds")
            for number, (body, groups, seconds) in enumerate(steps):
                step = read(Step, body if self.format >= 3 else self._older_step(number, body))
                summary.add_step(step, [self._group(run, number, *row) for row in groups], seconds)
            summary.findings = [read(Finding, b) for (b,) in self._rows("findings", "body")]
            summary.events = [LogEntry(*body) for (body,) in self._rows("events", "body")]
            summary.check()
            return summary

    def _older_step(self, number: int, body: Json) -> Json:
        self.flows.note_names(number, body.get("uses", ()))
        mark = body.get("mark")  # it starts with a digest of the step's `stack`
        return {**body, "fingerprint": mark[1:] if mark else None}

    def _group(
        self,
        run: Run,
        step: int,
        statuses: Any,
        found: Any,
        coverage: str,
        bits: str,
        depth: str = "",
    ) -> Group:
        hosts = HostSet(int(bits, 16))
        if not depth:  # format 1 has none, but the cells tell
            cells = [self._cells.get((step, hosts.first, side)) for side in (0, 1)]
            depth = depth_of(cells, coverage)
        return Group(tuple(statuses), tuple(found), coverage, Depth(depth), hosts)

    def source(self, name: str) -> str | None:
        with _readable(self.path):
            row = self._execute(
                "SELECT blob FROM sources WHERE name = ?", (dumps(name),)
            ).fetchone()
            return str(self._blobs.get(row[0])[1]) if row else None

    def output_length(self, side: int) -> int:
        with _readable(self.path):
            (last,) = self._execute(
                "SELECT max(line) FROM output WHERE side = ?", (side,)
            ).fetchone()
            return 0 if last is None else int(last) + 1

    def output(self, side: int, start: int, count: int) -> list[str]:
        query = "SELECT text FROM output WHERE side = ? AND line >= ? ORDER BY line LIMIT ?"
        with _readable(self.path):
            return [json.loads(text) for (text,) in self._execute(query, (side, start, count))]

    def variable_changes(self, side: int, host: int, until: int) -> list[tuple[int, Json]]:
        query = "SELECT step, changes FROM variables WHERE side = ? AND host = ? AND step <= ?"
        with _readable(self.path):
            rows = self._execute(query + " ORDER BY step", (side, host, until)).fetchall()
            get = self._blobs.get
            return [
                (step, {name: get(v) if type(v) is int else v for name, v in get(changes).items()})
                for step, changes in rows
            ]

    def cell(self, step: int, host: int, side: int) -> Cell | None:
        with _readable(self.path):
            return self._cells.get((step, host, side))

    def host_seconds(self) -> dict[int, float]:
        with _readable(self.path):
            return dict(self._execute("SELECT host, total(seconds) FROM cells GROUP BY host"))

    def packed(self, step: int, side: int) -> dict[int, sameness.Packed]:
        with _readable(self.path):
            return self._steps.read(step, side)

    @contextlib.contextmanager
    def many_reads(self) -> Iterator[None]:
        """Lock the file once instead of for each read. A run that still writes it has to wait."""
        self._execute("BEGIN")
        try:
            yield
        finally:
            self._database.rollback()


@contextlib.contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        sqlite3.DatabaseError,
        zlib.error,
        ValueError,
        LookupError,
        TypeError,
        StopIteration,
    ) as error:
        raise UsageError(f"{path} is damaged: {error or 'it holds no run'}.") from error
