"""The private temporary folder of one run. A lock tells a live one from one left by a kill."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

_PREFIX = "pbdebug-run-"
_LONGEST_BASE = 60  # a socket's whole path must fit in about 100 bytes


class Workspace:
    def __init__(self) -> None:
        base = tempfile.gettempdir()
        base = (
            base if len(os.fsencode(base)) <= _LONGEST_BASE and os.pathsep not in base else "/tmp"
        )
        for folder in Path(base).glob(_PREFIX + "*"):
            _clear_if_abandoned(folder)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=base))
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (self.path / "locked").touch(0o600)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def _clear_if_abandoned(folder: Path) -> None:
    with contextlib.suppress(OSError):
        # Without its marker, it is being created right now and is not locked yet.
        if (
            folder.is_symlink()
            or folder.stat().st_uid != os.getuid()
            or not (folder / "locked").exists()
        ):
            return
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
        finally:
            os.close(lock)
