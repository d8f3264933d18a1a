"""Checks large recordings in a process of its own, while this one reads them."""

from __future__ import annotations

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from pbdebug.model import UsageError
from pbdebug.store import files
from pbdebug.store.opening import open_recording


@contextlib.contextmanager
def checked_meanwhile(*paths: Path) -> Iterator[None]:
    """Raises UsageError at the end of the block for one that is damaged. Opening checks a small one."""
    large = [path for path in paths if not files.is_small(path)]
    if not large:
        yield
        return
    command = [sys.executable, "-P", "-m", __name__, *map(str, large)]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="backslashreplace"
    ) as child:
        try:
            yield
        except KeyboardInterrupt:
            child.kill()
            raise
        except Exception:
            _wait_for(child)  # damage would explain the error
            raise
        _wait_for(child)


def _wait_for(child: subprocess.Popen[str]) -> None:
    said = child.communicate()[1].strip()
    if child.returncode:
        raise UsageError(said or "The check of the recordings was cut short.")


def _check(path: Path) -> None:
    with contextlib.closing(open_recording(path)) as recording:
        recording.summary(thoroughly=True)


if __name__ == "__main__":
    try:
        for name in sys.argv[1:]:
            _check(Path(name))
    except UsageError as error:
        sys.exit(str(error))
