"""Reads and writes one recording. Not thread-safe: the session holds a lock around it."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pbdebug.keys import keyring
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
from pbdebug.model.steps import COMPARED, depth_of
from pbdebug.probe.rows import Flow
from pbdebug.probe.seal import RunKey, Tampered
from pbdebug.store import clear_parts, files, sameness, sealing
from pbdebug.store.blobs import Blobs
from pbdebug.store.cells import Cells
from pbdebug.store.codec import Codec, dumps
from pbdebug.store.database import Database
from pbdebug.store.erasing import Eraser
from pbdebug.store.flows import Address, Flows
from pbdebug.store.output import Output
from pbdebug.store.project import KINDS, Project
from pbdebug.store.summary import Summary
from pbdebug.store.tape import Tape

Json = Mapping[str, Any]
_BULK_CACHE = 200_000  # KiB


def _array(documents: Iterable[str]) -> str:
    return f"[{','.join(documents)}]"


class Recording:
    def __init__(self, path: Path, database: Database, key: RunKey | None = None) -> None:
        self.path = path
        self._database = database
        self._execute = database.execute
        self._codec = codec = Codec(key)
        self._blobs = Blobs(database, codec)
        (self.format,) = self._execute("PRAGMA user_version").fetchone()
        self.flows = Flows(database, self._blobs, codec, older=self.format < 3)
        self.project = Project(database, codec, older=self.format < 3)
        self.cells = Cells(database, self._blobs, self.flows)
        self._output = Output(database, codec)
        #: Only for a run that is `taped`.
        self.tape = Tape(database, self._blobs)
        self._steps = sameness.Steps(database, codec)
        #: By name: its row and its blob.
        self._sources: dict[str, tuple[int, int]] | None = None
        self._written_run: Run | None = None

    @classmethod
    def create(cls, path: Path, seal_to: Iterable[str] = ()) -> Recording:
        """Sealed to the user, and to those public keys."""
        grants = keyring().grants(key := RunKey(), seal_to)
        sealing.put_grants(database := files.create(path), grants)
        return cls(path, database, key)

    def keep_secrets(self, secret: bytes) -> None:
        """Store the key under which the probe encrypts them."""
        assert self._codec.key
        sealing.put_secrets_key(self._database, self._codec.key, secret, keyring().password)

    def secrets_key(self, has_expired: bool) -> bytes:
        """Nothing if it has none."""
        if self.format < 3:
            return b""
        with readable(self.path):
            key = None if has_expired else self._codec.key
            return sealing.secrets_key(self._database, key, keyring().password)

    def cache_more(self) -> None:
        """For writing in bulk: each blob is looked up at a random page of the index of digests."""
        self._execute(f"PRAGMA cache_size = -{_BULK_CACHE}")

    def commit(self) -> None:
        self._output.flush()
        self._database.commit()

    def close(self) -> None:
        # Without the checksum it still opens, as a run that was killed does.
        if self._written_run and self._codec.key:
            with contextlib.suppress(sqlite3.Error, OSError):
                self._database.rollback()
                self.put_run(self._written_run, has_checksum=True)
                sealing.put_checksum(self._database, self._codec.key)
                self._database.commit()
        self._written_run = None
        self._database.close()

    def put_run(self, run: Run, has_checksum: bool = False) -> None:
        clear, rest = clear_parts.of_run(run)
        row = (dumps(clear), self._codec.dump({**rest, "has_checksum": has_checksum}))
        self._execute("REPLACE INTO run VALUES (0, ?, ?)", row)
        self._written_run = run

    def put_host(self, number: int, name: str) -> None:
        self._execute("REPLACE INTO hosts VALUES (?, ?)", (number, dumps(name)))

    def put_step(
        self, number: int, step: Step, groups: Sequence[Group], seconds: Sequence[float]
    ) -> None:
        tally = [
            (*group[:2], self._put_reason(group.coverage), f"{group.hosts:x}", group.depth)
            for group in groups
        ]
        clear, rest = clear_parts.of_step(step)
        times = [round(each, 4) for each in seconds]
        row = (number, dumps(clear), dumps(tally), dumps(times), self._codec.dump(rest))
        self._execute("REPLACE INTO steps VALUES (?, ?, ?, ?, ?)", row)

    def _put_reason(self, coverage: str) -> str | int | None:
        """Why something was not compared may quote a value."""
        return coverage if coverage in ("", COMPARED) else self._blobs.put(coverage)

    def put_finding(self, finding: Finding) -> None:
        clear, rest = clear_parts.of_finding(finding)
        row = (finding.id, dumps(clear), self._codec.dump(rest))
        self._execute("REPLACE INTO findings VALUES (?, ?, ?)", row)

    def put_event(self, number: int, event: LogEntry) -> None:
        self._execute("REPLACE INTO events VALUES (?, ?)", (number, self._codec.dump(event)))

    def put_output(self, side: int, text: str) -> None:
        self._output.add(side, text)

    def _source_rows(self) -> dict[str, tuple[int, int]]:
        if self._sources is None:
            rows = self._execute("SELECT rowid, name, blob FROM sources")
            self._sources = {self._codec.load(name): (row, blob) for row, name, blob in rows}
        return self._sources

    def put_source(self, name: str, text: str) -> None:
        row, before = self._source_rows().get(name, (None, None))
        # The name goes in too, so that no other row shares the blob and it can be deleted.
        blob = self._blobs.put([name, text]) or 0
        values = (row, self._codec.dump(name), blob)
        row = self._execute("REPLACE INTO sources VALUES (?, ?, ?)", values).lastrowid or 0
        self._source_rows()[name] = (row, blob)
        if before and before != blob:  # it was sent again because more of it is secret now
            self._blobs.forget(before)

    def put_variables(self, side: int, host: int, step: int, changes: Json) -> None:
        """`changes` maps a name to [value], to what `put_value` gave, or to None where it went out of scope."""
        key = (side, host, step)
        query = "SELECT changes FROM variables WHERE side = ? AND host = ? AND step = ?"
        if earlier := self._execute(query, key).fetchone():  # a retry
            changes = {**self._blobs.get(earlier[0]), **changes}
        self._execute(
            "REPLACE INTO variables VALUES (?, ?, ?, ?)", (*key, self._blobs.put(changes))
        )

    def add_flow(self, address: Address, flow: Flow | None) -> None:
        """For a cell that may have been stored already."""
        self.flows.put(address, flow)
        self.cells.get.cache_clear()

    def erase(self, eraser: Eraser) -> None:
        self._output.flush()
        eraser.scrub(self._database, self._codec)
        self._sources = None
        self._written_run = eraser.value(self._written_run)
        self._blobs.rewritten()
        self.cells.forget()

    def put_value(self, value: Any) -> int | None:
        """Store a variable's value by itself, for `put_variables` to refer to."""
        return self._blobs.put(value)

    def put_hostvars(self, key: str, host: str, changes: Json) -> None:
        self.project.put("hostvars", [[key, host, self._blobs.put(changes)]])

    def _rows(self, table: str, columns: str) -> list[list[Any]]:
        """Parsed as one document, as a call for each of a fleet's rows would delay opening."""
        rows = self._execute(f"SELECT {columns} FROM {table} ORDER BY id")
        parsed: list[list[Any]] = json.loads(_array(map(_array, rows)))
        return parsed

    def _bodies(self, table: str) -> list[dict[str, Any]]:
        """The clear fields of each row, with the sealed ones."""
        bodies = [body for (body,) in self._rows(table, "body")]
        if self.format < 3:
            return bodies
        rests = self._execute(f"SELECT rest FROM {table} ORDER BY id")
        return [{**b, **self._codec.load(rest)} for b, (rest,) in zip(bodies, rests, strict=True)]

    def _events(self) -> list[LogEntry]:
        rows = self._execute("SELECT body FROM events ORDER BY id")
        return [LogEntry(*self._codec.load(body)) for (body,) in rows]

    def summary(self, thoroughly: bool = False) -> Summary:
        """Raises UsageError for a file that is damaged, as half a run could pass for a clean one."""
        with readable(self.path), self.many_reads():
            body = next(iter(self._bodies("run")))
            summary = Summary(run := read(Run, body))
            if thoroughly or run.ended is None or files.is_small(self.path):
                files.check_pages(self._database)
                if self._codec.key and body["has_checksum"]:
                    sealing.check(self._database, self._codec.key)
            for (name,) in self._rows("hosts", "name"):
                summary.add_host(name)
            rows = zip(self._bodies("steps"), self._rows("steps", "groups, seconds"), strict=True)
            for number, (body, (groups, seconds)) in enumerate(rows):
                step = read(Step, body if self.format >= 3 else self._older_step(number, body))
                summary.add_step(step, [self._group(number, *row) for row in groups], seconds)
            summary.findings = read(list[Finding], self._bodies("findings"))
            summary.events = self._events()
            summary.check()
            if run.sealed:
                summary.count_as_sealed()
            return summary

    def _older_step(self, number: int, body: Json) -> Json:
        if body.get("uses"):
            self.flows.note_names(number, body["uses"])
        mark = body.get("mark")  # it starts with a digest of the step's `stack`
        return {**body, "fingerprint": mark[1:] if mark else None}

    def _reason(self, stored: str | int) -> str:
        return stored if isinstance(stored, str) else str(self._blobs.get(stored))

    def _group(
        self,
        step: int,
        statuses: Any,
        found: Any,
        reason: str | int,
        bits: str,
        depth: str = "",
    ) -> Group:
        hosts, coverage = HostSet(int(bits, 16)), self._reason(reason)
        if not depth:  # format 1 has none, but the cells tell
            cells = [self.cells.get((step, hosts.first, side)) for side in (0, 1)]
            depth = depth_of(cells, coverage)
        return Group(tuple(statuses), tuple(found), coverage, Depth(depth), hosts)

    def source_names(self) -> list[str]:
        with readable(self.path):
            return list(self._source_rows())

    def source(self, name: str) -> str | None:
        with readable(self.path):
            found = self._source_rows().get(name)
            return str(self._blobs.get(found[1])[1]) if found else None

    def output_length(self, side: int) -> int:
        with readable(self.path):
            return self._output.length(side)

    def output(self, side: int, start: int, count: int) -> list[str]:
        with readable(self.path):
            return self._output.lines(side, start, count)

    def variable_changes(self, side: int, host: int, until: int) -> list[tuple[int, Json]]:
        query = "SELECT step, changes FROM variables WHERE side = ? AND host = ? AND step <= ?"
        with readable(self.path):
            rows = self._execute(query + " ORDER BY step", (side, host, until)).fetchall()
            return [(step, self.variables_in(changes)) for step, changes in rows]

    def variables_in(self, blob: int | None) -> Json:
        get = self._blobs.get
        return {name: get(v) if type(v) is int else v for name, v in (get(blob) or {}).items()}

    def cell(self, step: int, host: int, side: int) -> Cell | None:
        with readable(self.path):
            return self.cells.get((step, host, side))

    def host_seconds(self) -> dict[int, float]:
        with readable(self.path):
            return dict(self._execute("SELECT host, total(seconds) FROM cells GROUP BY host"))

    def packed(self, step: int, side: int, with_sent: bool) -> dict[int, sameness.Packed]:
        with readable(self.path):
            return self._steps.read(step, side, with_sent)

    def copy_to(self, copy: Recording) -> None:
        """Into a new one, in today's format. Each blob keeps its number."""
        summary = self.summary(thoroughly=True)
        with readable(self.path), self.many_reads():
            for number, data in self._execute("SELECT id, data FROM blobs"):
                packed = copy._codec.pack(self._codec.unpack(data))
                copy._execute("INSERT INTO blobs VALUES (?, NULL, ?)", (number, packed))
            for table in ("hosts", "variables", "tape", "flows")[: self.format + 1]:
                for row in self._execute(f"SELECT * FROM {table}"):
                    copy._execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            if self.format >= 3:
                sealing.copy_password_key(self._database, copy._database)
            self.cells.copy_to(copy.cells, with_flows=self.format < 3)
            for name, (_, blob) in self._source_rows().items():
                copy._execute(
                    "INSERT INTO sources VALUES (NULL, ?, ?)", (copy._codec.dump(name), blob)
                )
            for side in (0, 1):
                for line in self.output(side, 0, self.output_length(side)):
                    copy.put_output(side, line)
            for kind in KINDS:
                copy.project.put(kind, self.project.get(kind))
            for absence in self.flows.absences():
                copy.flows.put_absence(absence)
        for number, step in enumerate(summary.steps):
            copy.put_step(number, step, summary.groups(number), summary.seconds[number])
        for finding in summary.findings:
            copy.put_finding(finding)
        for number, event in enumerate(summary.events):
            copy.put_event(number, event)
        copy.put_run(summary.run)
        copy.commit()

    @contextlib.contextmanager
    def many_reads(self) -> Iterator[None]:
        """Lock the file once instead of for each read. A run that still writes it has to wait."""
        self._execute("BEGIN")
        try:
            yield
        finally:
            self._database.rollback()


@contextlib.contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except Tampered as error:
        raise UsageError(f"{path} is damaged or has been tampered with: {error}.") from error
    except (
        sqlite3.DatabaseError,
        zlib.error,
        ValueError,
        LookupError,
        TypeError,
        StopIteration,
    ) as error:
        raise UsageError(f"{path} is damaged: {error or 'it holds no run'}.") from error
