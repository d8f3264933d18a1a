"""A note in the state directory for each run that is going on, or that may yet be resumed.

The note is locked while the run, or a resume of it, goes on. It names the resume that has taken
over, and it lets a later run find the recording and erase its secrets once they have expired.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from pbdebug.model import UsageError
from pbdebug.store import sealing, state_dir

#: Seconds for which a resume that has just begun may not have named its recording yet.
_NAMING = 5.0


def has_expired(started: float) -> bool:
    return time.time() - started > state_dir.KEEP_SECONDS


class Note:
    """Where the state directory cannot be written, it holds nothing and stops nobody."""

    def __init__(self, started: float) -> None:
        self._file: int | None = None
        with contextlib.suppress(OSError, UsageError):
            self._path = state_dir.folder("runs", create=True) / f"{started!r}.json"
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)

    def lock(self) -> bool:
        """False if another process has it."""
        with contextlib.suppress(OSError):
            try:
                if self._file is not None:
                    fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def read(self) -> dict[str, Any]:
        try:
            return {} if self._file is None else dict(json.loads(os.pread(self._file, 1 << 16, 0)))
        except (OSError, ValueError):
            return {}

    def write(self, **fields: Any) -> None:
        with contextlib.suppress(OSError):
            if self._file is not None:
                data = json.dumps({**self.read(), **fields}).encode()
                os.pwrite(self._file, data.ljust(os.fstat(self._file).st_size), 0)

    def close(self, remove: bool = False) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                if remove:
                    self._path.unlink()
            os.close(self._file)
            self._file = None


class Claim:
    """The right to resume a recording. Two resumes of it would both run what it had left."""

    def __init__(self, path: Path, started: float, insists: bool) -> None:
        """Raises UsageError, unless the user `insists`."""
        self._note, self._own, self._has_touched = Note(started), "", False
        why = self._why_not(path)
        if why and not insists:
            self._note.close()
            raise UsageError(f"{why} Nothing was run.")
        self._note.write(path=str(path.absolute()))
        self._before = self._note.read().get("resumed_as")

    def _why_not(self, path: Path) -> str:
        deadline, is_free = time.monotonic() + _NAMING, self._note.lock()
        while not (is_free or self._note.read().get("running") or time.monotonic() > deadline):
            time.sleep(0.1)
            is_free = self._note.lock()
        note = self._note.read()
        if not is_free and note.get("running") == note.get("path"):
            return f"The run that writes {path} is still going on."
        if not is_free:
            return f"{path} is being resumed now, as {note.get('running') or 'another run'}."
        if newer := note.get("resumed_as"):
            return f"{path} has been resumed already, as {newer}, which has touched hosts. Resume that one, or add --from to run tasks again."
        return ""

    def begin(self, recording: Path) -> None:
        self._own = str(recording.absolute())
        self._note.write(running=self._own)

    def touch(self) -> None:
        """Before a task may reach a host."""
        if not self._has_touched:
            self._has_touched = True
            self._note.write(resumed_as=self._own)

    def end(self, has_touched: bool) -> None:
        self._note.write(running=None, resumed_as=self._own if has_touched else self._before)
        self._note.close()


def erase_secrets(path: Path, started: float) -> None:
    """Of that run, if the file still is its recording and can be written."""
    address = path.absolute().as_uri() + "?mode=rw"
    with (
        contextlib.suppress(sqlite3.Error, OSError, ValueError, TypeError),
        contextlib.closing(sqlite3.connect(address, uri=True)) as database,
    ):
        database.execute("PRAGMA trusted_schema = OFF")
        (body,) = database.execute("SELECT body FROM run").fetchone()
        if json.loads(body).get("started") == started:
            sealing.erase_secrets_key(database)


def erase_resumed(path: Path, started: float) -> None:
    """That run, and each that it was a resume of, needs its secrets no more."""
    seen = set()
    while started not in seen:
        seen.add(started)
        erase_secrets(path, started)
        note = Note(started)
        source = note.read().get("source")
        note.close()
        if source:
            path, started = Path(source[0]), source[1]


def erase_expired() -> None:
    """A note that names a resume stays for as long as its recording does."""
    for file in state_dir.folder("runs").glob("*.json"):
        with contextlib.suppress(ValueError):
            if not has_expired(started := float(file.stem)):
                continue
            note = Note(started)
            fields = note.read()
            if not note.lock():
                note.close()
                continue
            if fields.get("path") and not fields.get("erased"):
                erase_secrets(Path(fields["path"]), started)
                note.write(erased=True)
            note.close(remove=not (fields.get("resumed_as") and os.path.exists(fields["path"])))
