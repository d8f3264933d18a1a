"""Reads what runs with no parent have left. None of it is trusted, and none of it is executed."""

from __future__ import annotations

import base64
import codecs
import io
import json
import os
import typing
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec

from pbdebug.keys import keyring
from pbdebug.model import Mode, UsageError
from pbdebug.probe import protocol
from pbdebug.probe.seal import Grant, RunKey, Tampered
from pbdebug.probe.spool_lines import LineReader

_LONGEST_LINE, _LARGEST_FILE, _LARGEST_JSON = 128 << 20, 8 << 30, 64 << 20
_LONGEST_HEADER = 1 << 16
_LARGEST_UNPACKED = 256 << 20
_OPENING = b'{"t": "pbdebug"'
_ARTIFACT = "pbdebug_recording"
_TYPES = {
    typing.get_args(typing.get_type_hints(each)["t"])[0]: each
    for each in typing.get_args(protocol.Event)
}


@dataclass(frozen=True)
class Spool:
    name: str
    opener: Callable[[], IO[bytes]]
    #: Whether a last line that is not whole is left out, and not refused.
    may_be_cut: bool = False

    def header(self) -> protocol.SpoolHeader:
        with self.opener() as stream:
            line = stream.readline(_LONGEST_HEADER)
        try:
            header = msgspec.convert({"grants": [], **json.loads(line)}, protocol.SpoolHeader)
            Mode(header["compare"])
        except (ValueError, TypeError, RecursionError):
            raise UsageError(
                f"{self.name} is not what a bundle writes, or its first line is damaged."
            ) from None
        if header["protocol"] != protocol.VERSION or header["compare"] in ("twin", "diff"):
            raise UsageError(
                f"{self.name} is from the bundle of pbdebug {header['version']}. Import it with that version."
            )
        try:
            key_of(header)
        except Tampered as error:
            raise UsageError(
                f"{self.name} is damaged or has been tampered with: {error}."
            ) from None
        return header

    def events(self, only: bytes = b"") -> Iterator[protocol.Event]:
        """`only` is how the wanted lines start."""
        key = key_of(self.header())
        with self.opener() as stream:
            header = stream.readline(_LONGEST_HEADER).removeprefix(codecs.BOM_UTF8).rstrip()
            reader = LineReader(key, header, _LONGEST_LINE)
            for number, line in enumerate(iter(partial(stream.readline, _LONGEST_LINE), b""), 2):
                if len(line) >= _LONGEST_LINE:
                    raise UsageError(
                        f"{self.name}:{number}: the line is over {_LONGEST_LINE >> 20} MB."
                    )
                if not line.endswith(b"\n") and self.may_be_cut:
                    return
                if not line.endswith(b"\n"):
                    raise UsageError(
                        f"{self.name} is cut off in line {number}. Copy it again, or give --allow-cut to import the lines before it."
                    )
                yield from self._checked(reader, line, number, only)

    def _checked(
        self, reader: LineReader, line: bytes, number: int, only: bytes
    ) -> list[protocol.Event]:
        try:
            events = [json.loads(each) for each in reader.events(line) if each.startswith(only)]
            for event in events:
                msgspec.convert(event, _TYPES[event["t"]])
        except (ValueError, TypeError, KeyError, RecursionError, zlib.error) as error:
            known = isinstance(error, msgspec.ValidationError | Tampered)
            raise UsageError(
                f"{self.name}:{number} is damaged: {error if known else 'it is no event'}."
            ) from None
        return events


def key_of(header: protocol.SpoolHeader) -> RunKey | None:
    return keyring().open([Grant(*each) for each in header["grants"]])


def find(source: Path, may_be_cut: bool = False) -> list[Spool]:
    """A file; a folder of them; ansible-runner's artifacts; or a job's artifacts as JSON."""
    try:
        if not source.is_dir():
            return [_file(source, may_be_cut)]
        files = sorted(path for path in source.rglob("*.pbdlog") if not path.is_symlink())
        events = () if files else sorted(source.rglob("job_events/*.json"))
        stats = [
            path
            for path in events
            if path.stat().st_size < _LARGEST_JSON and _ARTIFACT.encode() in path.read_bytes()
        ]
        if found := [_file(path, may_be_cut) for path in files or stats]:
            return found
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    raise UsageError(
        f"{source} holds no .pbdlog file, and no job event with a recording. Was the bundle switched on?"
    )


def _file(path: Path, may_be_cut: bool) -> Spool:
    size = path.stat().st_size
    if not os.path.isfile(path):
        raise UsageError(f"{path} is not a file.")
    with path.open("rb") as file:
        opening = file.read(100).removeprefix(b"\xef\xbb\xbf")
    limit = _LARGEST_FILE if opening.startswith(_OPENING) else _LARGEST_JSON
    if not opening.lstrip().startswith(b"{"):
        raise UsageError(
            f"{path} is not what a bundle writes."
            + (" It is a recording already." if opening.startswith(b"SQLite") else "")
        )
    if size > limit:
        raise UsageError(f"{path} is too large: the limit is {limit >> 20:,} MB.")
    if opening.startswith(_OPENING):
        return Spool(str(path), lambda: path.open("rb"), may_be_cut)
    return Spool(str(path), partial(io.BytesIO, _unpacked(path)), may_be_cut)


def _unpacked(path: Path) -> bytes:
    try:
        holder: Any = json.loads(path.read_bytes())
        for key in ("event_data", "artifact_data", "artifacts"):
            holder = holder.get(key, holder)
        unpacking = zlib.decompressobj(wbits=31)
        data = unpacking.decompress(
            base64.b64decode(holder[_ARTIFACT], validate=True), _LARGEST_UNPACKED
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, zlib.error):
        raise UsageError(
            f"{path} is not what a bundle writes, and holds no whole `{_ARTIFACT}`."
        ) from None
    if not unpacking.eof:
        raise UsageError(
            f"The recording in {path} is cut off, or unpacks to over {_LARGEST_UNPACKED >> 20} MB."
        )
    return data
