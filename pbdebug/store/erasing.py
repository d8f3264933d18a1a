"""Takes a secret that was learned late out of everything that holds it."""

from __future__ import annotations

import dataclasses
import enum
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pbdebug.probe.terms import TOKEN, Clear
from pbdebug.store.codec import Codec, dumps
from pbdebug.store.database import Database

T = TypeVar("T")
#: A step's key and a set of hosts, in which a secret that is a number can turn up by chance.
_HEX_FIELDS = ("hosts", "site")


class Eraser:
    """It holds the secrets in clear, in memory only."""

    def __init__(self, own_words: Iterable[str]) -> None:
        """A recording cannot be read without `own_words`, so a string that is one of them stays."""
        self._own = frozenset(own_words)
        self._tokens: dict[str, str] = {}
        self._finders: tuple[Any, Any] | None = None

    def __bool__(self) -> bool:
        return bool(self._tokens)

    def learn(self, tokens: Mapping[Clear, str]) -> bool:
        """Return whether any is new."""
        new = {str(text): token for text, token in tokens.items() if text not in self._tokens}
        if new:
            self._tokens.update(new)
            self._finders = None
        return bool(new)

    def _finder(self, in_json: bool) -> Any:
        if self._finders is None:
            from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

            def build(patterns: list[bytes]) -> Any:
                how = (MatchKind.LeftmostLongest, Implementation.ContiguousNFA)
                return BytesAhoCorasick(patterns, *how)

            plain = [_bytes(text) for text in self._tokens]
            escaped = [dumps(text)[1:-1].encode() for text in self._tokens]
            self._finders = (first := build(plain), first if escaped == plain else build(escaped))
        return self._finders[in_json]

    def is_in(self, document: bytes) -> bool:
        """Whether JSON may hold one."""
        return bool(self._tokens and self._finder(True).find_matches_as_indexes(document))

    def text(self, text: str) -> str:
        if not self._tokens or text in self._own or TOKEN.fullmatch(text):
            return text
        data, parts, done = _bytes(text), [], 0
        # A secret may be spelled like part of a variable's name, and a token holds that name.
        inside = [found.span() for found in re.finditer(TOKEN.pattern.encode(), data)]
        for _, start, end in self._finder(False).find_matches_as_indexes(data):
            if any(first <= start and end <= last for first, last in inside):
                continue
            parts += [data[done:start], self._tokens[_text(data[start:end])].encode()]
            done = end
        return _text(b"".join(parts) + data[done:]) if parts else text

    def value(self, value: T, numbers: bool = False) -> T:
        """A copy of JSON, or of the model's classes, without them. `numbers` is for the user's data."""
        erased: T = self._walk(value, numbers) if self._tokens else value
        return erased

    def _walk(self, value: Any, numbers: bool) -> Any:
        if isinstance(value, str):
            return value if isinstance(value, enum.Enum) else self.text(value)
        if isinstance(value, Mapping):
            return {
                self._walk(key, False): each
                if _is_hex(key, each) and not numbers
                else self._walk(each, numbers)
                for key, each in value.items()
            }
        if isinstance(value, list | tuple):
            items = [self._walk(each, numbers) for each in value]
            return getattr(value, "_make", type(value))(items)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
            return dataclasses.replace(value, **self._walk(fields, numbers))
        return self._tokens.get(str(value), value) if numbers and type(value) is int else value

    def scrub(self, database: Database, codec: Codec) -> None:
        """The tables are those that the file has, so a new one cannot be forgotten."""
        for (table,) in database.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'seal'"
        ).fetchall():
            columns = database.execute(
                "SELECT name, type, pk FROM pragma_table_info(?)", (table,)
            ).fetchall()
            keys = ", ".join(f'"{name}"' for name, _, primary in columns if primary) or "rowid"
            for name, kind, _ in columns:
                if kind in ("TEXT", "BLOB") and name != "digest":
                    # A digest would let anyone test a guess at what was there.
                    also = ", digest = NULL" if any(each[0] == "digest" for each in columns) else ""
                    self._scrub_column(database, codec, table, keys, name, also)

    def _scrub_column(
        self, database: Database, codec: Codec, table: str, keys: str, column: str, also: str
    ) -> None:
        changes = []
        for stored, *key in database.execute(f'SELECT "{column}", {keys} FROM "{table}"'):
            packed = isinstance(stored, bytes)
            data = codec.unpack(stored) if packed else _bytes(stored or "")
            if not self.is_in(data):
                continue
            try:
                document = json.loads(data)
            except ValueError:  # a plain word, such as a status
                erased = self.text(_text(data))
            else:
                kept = [row[3] for row in document] if column == "groups" else []
                document = self.value(document, numbers=table == "blobs")
                for row, hosts in zip(document if kept else (), kept, strict=True):
                    row[3] = hosts
                erased = dumps(document)
            if _bytes(erased) != data:
                changes.append((codec.pack(_bytes(erased)) if packed else erased, *key))
        for change in changes:
            at = ", ".join("?" * (len(change) - 1))
            database.execute(
                f'UPDATE OR REPLACE "{table}" SET "{column}" = ?{also} WHERE ({keys}) = ({at})',
                change,
            )


def _is_hex(key: Any, value: Any) -> bool:
    return key in _HEX_FIELDS and isinstance(value, str) and bool(re.fullmatch("[0-9a-f]+", value))


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
