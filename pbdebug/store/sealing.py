"""The `seal` table: who can open a recording, and a checksum over all of it."""

from __future__ import annotations

import hmac
from collections.abc import Iterable

import msgspec

from pbdebug.probe.seal import Grant, RunKey, Tampered
from pbdebug.store.database import Database

#: In place of a reader.
_CHECKSUM = "checksum"
#: Likewise, for the key to the secrets that a resume needs: as any reader gets it, and as --resume-key does.
_SECRETS, _SECRETS_BY_PASSWORD = "secrets", "secrets by --resume-key"
#: The checksum leaves these out. The keys can be erased, and each is authenticated by itself.
_NO_READERS = f"('{_CHECKSUM}', '{_SECRETS}', '{_SECRETS_BY_PASSWORD}')"
#: The checksum depends on this number, so it is a part of the format.
_ROWS_AT_ONCE = 2000


def put_grants(database: Database, grants: Iterable[Grant]) -> None:
    for grant in grants:
        database.execute("INSERT INTO seal VALUES (?, ?)", grant)


def grants(database: Database) -> list[Grant]:
    """Empty for a copy that anyone can read."""
    rows = database.execute(f"SELECT reader, wrapped FROM seal WHERE reader NOT IN {_NO_READERS}")
    return [Grant(str(reader), str(wrapped)) for reader, wrapped in rows]


def _wrapped(database: Database, reader: str) -> str:
    row = database.execute("SELECT wrapped FROM seal WHERE reader = ?", (reader,)).fetchone()
    return str(row[0]) if row else ""


def put_secrets_key(database: Database, key: RunKey, secret: bytes, password: bytes) -> None:
    rows = [Grant(_SECRETS, key.seal(secret).hex())]
    if password:
        rows.append(
            RunKey(secret).grant_to_password(password)._replace(reader=_SECRETS_BY_PASSWORD)
        )
    put_grants(database, rows)


def secrets_key(database: Database, key: RunKey | None, password: bytes) -> bytes:
    """Nothing if it has been erased. Without `key`, only the password can give it."""
    if key and (wrapped := _wrapped(database, _SECRETS)):
        return key.unseal(bytes.fromhex(wrapped))
    grant = Grant(_SECRETS_BY_PASSWORD, _wrapped(database, _SECRETS_BY_PASSWORD))
    found = RunKey.from_password(grant, password) if grant.wrapped and password else None
    return found.secret if found else b""


def erase_secrets_key(database: Database) -> None:
    """What --resume-key has been given stays."""
    database.execute("PRAGMA secure_delete = ON")
    database.execute("DELETE FROM seal WHERE reader = ?", (_SECRETS,))
    database.commit()


def copy_password_key(database: Database, copy: Database) -> None:
    if wrapped := _wrapped(database, _SECRETS_BY_PASSWORD):
        put_grants(copy, [Grant(_SECRETS_BY_PASSWORD, wrapped)])


def _checksum(database: Database, key: RunKey) -> str:
    """Of every row, and not of the file's bytes: a copy made by SQLite has other bytes."""
    mac = hmac.new(key.for_checksum, digestmod="sha256")
    tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
    for (table,) in database.execute(tables).fetchall():
        listed = "SELECT name, pk FROM pragma_table_info(?)"
        columns = database.execute(listed, (table,)).fetchall()
        keys = [_quoted(name) for name, pk in sorted(columns, key=lambda c: c[1]) if pk]
        order = ", ".join(keys or [_quoted(name) for name, _ in columns])
        where = f"WHERE reader NOT IN {_NO_READERS}" if table == "seal" else ""
        rows = database.execute(f"SELECT * FROM {_quoted(table)} {where} ORDER BY {order}")
        mac.update(msgspec.msgpack.encode([table, columns]))
        while some := rows.fetchmany(_ROWS_AT_ONCE):
            mac.update(msgspec.msgpack.encode(some))
    return mac.hexdigest()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def put_checksum(database: Database, key: RunKey) -> None:
    database.execute("REPLACE INTO seal VALUES (?, ?)", (_CHECKSUM, _checksum(database, key)))


def check(database: Database, key: RunKey) -> None:
    stored = _wrapped(database, _CHECKSUM)
    if not hmac.compare_digest(stored.encode(), _checksum(database, key).encode()):
        raise Tampered("it has been changed since it was written, as its checksum shows")
