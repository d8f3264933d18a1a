"""Enforces that a prediction opens no connection, starts no process and writes no file."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

from ...context import run
from ...hooks import stand_ins

_FORBIDDEN = frozenset(
    {
        "subprocess.Popen",
        "os.system",
        "os.fork",
        "os.forkpty",
        "os.exec",
        "os.posix_spawn",
        "os.spawn",
        "os.kill",
        "os.killpg",
        "pty.spawn",
        "socket.connect",
        "socket.bind",
        "socket.sendto",
        "socket.sendmsg",
        "socket.getaddrinfo",
        "socket.gethostbyname",
        "os.mkdir",
        "os.rmdir",
        "os.remove",
        "os.rename",
        "os.link",
        "os.symlink",
        "os.chmod",
        "os.chown",
        "os.truncate",
        "os.utime",
        "os.setxattr",
        "os.removexattr",
        "os.chdir",
        "os.putenv",
        "os.unsetenv",
    }
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_LONGEST = 20  # seconds


class _Guard:
    def __init__(self) -> None:
        self.thread: int | None = None
        self.refusals: list[str] = []


class Refused(BaseException):
    """Not an Exception, so that an engine's error handling does not swallow it."""


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if run[_Guard].thread != threading.get_ident():
        return
    if event in _FORBIDDEN or (event == "open" and args[2] & _WRITING):
        run[_Guard].refusals.append("writing a file" if event == "open" else event)
        raise Refused(f"the prediction was stopped short of {run[_Guard].refusals[-1]}")


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)  # for good, but only in this worker


def _too_long(*_: Any) -> None:
    raise Refused(f"the prediction took more than {_LONGEST} s")


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    _install()
    run[_Guard].refusals.clear()
    handler = signal.signal(signal.SIGALRM, _too_long)
    signal.alarm(_LONGEST)
    run[_Guard].thread = threading.get_ident()
    try:
        with stand_ins.no_bytecode():
            yield
    finally:
        run[_Guard].thread = None
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)
    if run[
        _Guard
    ].refusals:  # caught by a bare except, so what followed is not the engine's usual path
        raise Refused(f"the prediction was stopped short of {run[_Guard].refusals[0]}")
