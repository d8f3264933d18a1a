"""The `seal` table: who can open a recording, and a checksum over all of it."""

from __future__ import annotations

import hmac
from collections.abc import Iterable

from pbdebug.probe.seal import Grant, RunKey, Tampered
from pbdebug.store.database import Database

#: In place of a reader.
_CHECKSUM = "checksum"
_ROWS_AT_ONCE = 2000


def put_grants(database: Database, grants: Iterable[Grant]) -> None:
    for grant in grants:
        database.execute("INSERT INTO seal VALUES (?, ?)", grant)


def grants(database: Database) -> list[Grant]:
    """Empty for a copy that anyone can read."""
    rows = database.execute("SELECT reader, wrapped FROM seal WHERE reader != ?", (_CHECKSUM,))
    return [Grant(str(reader), str(wrapped)) for reader, wrapped in rows]


def _checksum(database: Database, key: RunKey) -> str:
    """Of every row, and not of the file's bytes: a copy made by SQLite has other bytes."""
    mac = hmac.new(key.for_checksum, digestmod="sha256")
    tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
    for (table,) in database.execute(tables).fetchall():
        listed = "SELECT name, pk FROM pragma_table_info(?)"
        columns = [(_quoted(name), pk) for name, pk in database.execute(listed, (table,))]
        row = " || ',' || ".join(f"quote({name})" for name, _ in columns)
        order = ", ".join(name for name, pk in sorted(columns, key=lambda c: c[1]) if pk) or "1"
        where = f"WHERE reader != '{_CHECKSUM}'" if table == "seal" else ""
        rows = database.execute(f"SELECT {row} FROM {_quoted(table)} {where} ORDER BY {order}")
        mac.update(f"{table}\0".encode())
        while some := rows.fetchmany(_ROWS_AT_ONCE):
            mac.update("".join([f"{text}\0" for (text,) in some]).encode())
    return mac.hexdigest()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def put_checksum(database: Database, key: RunKey) -> None:
    database.execute("REPLACE INTO seal VALUES (?, ?)", (_CHECKSUM, _checksum(database, key)))


def check(database: Database, key: RunKey) -> None:
    row = database.execute("SELECT wrapped FROM seal WHERE reader = ?", (_CHECKSUM,)).fetchone()
    if not (row and hmac.compare_digest(str(row[0]).encode(), _checksum(database, key).encode())):
        raise Tampered("it has been changed since it was written, as its checksum shows")
