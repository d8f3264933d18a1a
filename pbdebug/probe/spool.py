"""With no parent: events go to a sealed file, for `pbdebug import`. No fault here may reach the play."""

from __future__ import annotations

import base64
import contextlib
import gzip
import json
import os
import re
import sys
import threading
import time
from typing import Any

from .feature import Feature
from .protocol import Order, SpoolHeader, encode
from .seal import RunKey
from .secrets.string_search import StringSearch
from .spool_lines import LineReader, LineWriter

SUFFIX = ".pbdlog"
#: The name of the copy among a job's custom stats, which AWX keeps as its artifacts.
ARTIFACT = "pbdebug_recording"
_LARGEST_ARTIFACT = 8 << 20
#: Erasing reads the whole file, so it gets one part in this many of the time.
_ERASING_SHARE = 20
#: The importer reads these, and no secret is written there.
_OURS = ("t", "key", "site", "status", "engine", "fingerprint")
_FIELD = re.compile(r"[a-z_]+")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class Spool:
    """It stands in for a `Channel`."""

    closed = False

    def __init__(self, path: str, header: SpoolHeader, readers: list[str]) -> None:
        self.path, self._key = path, RunKey()
        grants = [self._key.grant(reader) for reader in readers]
        self._header = json.dumps({**header, "grants": grants}).encode()
        self._lines = LineWriter(self._key, self._header)
        self._file: Any = open(path, "xb", buffering=0, opener=_private)  # noqa: SIM115
        self._file.write(self._header + b"\n")
        self._lock = threading.Lock()
        self._late: dict[str, str] = {}
        self._next_erasing = 0.0

    def send(self, data: bytes) -> None:
        with self._lock:
            try:
                if self._file and data:
                    self._file.write(self._lines.line(data))
                if self._file and self._late and time.monotonic() > self._next_erasing:
                    self._erase()
            except OSError as error:
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.close()
        with contextlib.suppress(OSError):
            if self._late:  # it holds a secret that is not masked
                os.unlink(self.path)
            os.write(2, f"pbdebug has stopped recording: {error}\n".encode())

    def redact(self, tokens: dict[Any, str]) -> None:
        with self._lock:
            self._late.update(tokens)
        self.send(b"")

    def finish(self) -> None:
        self._next_erasing = 0.0
        self.send(b"")

    def _erase(self) -> None:
        began, draft = time.monotonic(), self.path + ".new"
        plain, in_json = (
            StringSearch(self._late),
            StringSearch(json.dumps(text)[1:-1] for text in self._late),
        )
        reader, lines = (
            LineReader(self._key, self._header, sys.maxsize),
            LineWriter(self._key, self._header),
        )
        with open(self.path, "rb") as old, open(draft, "wb", opener=_private) as new:
            new.write(old.readline())
            for line in old:
                events = (
                    encode(self._erased(json.loads(event), plain, 0))
                    if in_json.spans(event.decode("ascii"))
                    else event + b"\n"
                    for event in reader.events(line)
                )
                new.write(lines.line(b"".join(events)))
        self._lines = lines
        os.replace(draft, self.path)
        self._file.close()
        self._file = open(self.path, "ab", buffering=0)  # noqa: SIM115
        self._late = {}
        self._next_erasing = began + (time.monotonic() - began) * _ERASING_SHARE

    def _erased(self, value: Any, needles: StringSearch, depth: int) -> Any:
        if isinstance(value, dict):
            kept = _OURS if depth == 0 or (depth == 1 and "site" in value) else ()
            return {
                key if _FIELD.fullmatch(key) else self._erased(key, needles, depth): (
                    each if key in kept else self._erased(each, needles, depth + 1)
                )
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [self._erased(each, needles, depth + 1) for each in value]
        if not isinstance(value, str):
            return self._late.get(str(value), value) if depth > 1 else value
        for text in sorted({value[a:b] for a, b in needles.spans(value)}, key=len, reverse=True):
            value = value.replace(text, self._late.get(text, "<secret:000000>"))
        return value

    def attach_to(self, stats: Any) -> None:
        """AWX gives a user no file of a job's, so a copy goes where `set_stats` would put it."""
        rc = 4 if stats.dark else 2 if stats.failures else 0
        self.send(encode({"t": "end", "rc": rc, "error": None}))
        self.finish()
        with open(self.path, "rb") as file:
            packed = gzip.compress(file.read(), 6)
        if len(packed) <= _LARGEST_ARTIFACT:
            stats.set_custom_stats(ARTIFACT, base64.b64encode(packed).decode())

    def receive(self, wait: bool = True) -> Order | None:
        return None

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


class Artifact(Feature):
    def __init__(self, spool: Spool) -> None:
        self._spool = spool

    def stats_ready(self, stats: Any) -> None:
        self._spool.attach_to(stats)
