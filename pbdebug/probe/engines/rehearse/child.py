"""Runs a function in a forked process, so that nothing it does can reach the live task."""

from __future__ import annotations

import contextlib
import logging
import os
import pickle
import selectors
import signal
import threading
import time
from collections.abc import Iterator
from typing import Callable, Generic, TypeVar

from ...context import looking
from ...transport import link

T = TypeVar("T")


class Lost(Exception):
    """The child gave no answer. The text says why, as a clause."""


class Child(Generic[T]):
    def __init__(self, work: Callable[[], T], seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._answer, answering = os.pipe()
        watching, self._alive = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.close(self._alive)
                _detach(watching)
                with open(answering, "wb") as pipe:
                    data = pickle.dumps(work())
                    pipe.write(len(data).to_bytes(8, "big") + data)
            finally:
                os._exit(0)
        os.close(answering)
        os.close(watching)

    def result(self) -> T:
        data, waiting = bytearray(), selectors.DefaultSelector()
        waiting.register(self._answer, selectors.EVENT_READ)
        try:
            # By length: what the child has started may hold the pipe open.
            while len(data) < 8 + int.from_bytes(data[:8], "big"):
                if not waiting.select(max(self._deadline - time.monotonic(), 0)):
                    raise Lost(f"it took more than {self._seconds:.0f} s")
                if not (chunk := os.read(self._answer, 1 << 16)):
                    raise Lost("its process died")
                data += chunk
        finally:
            waiting.close()
            with contextlib.suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
            os.close(self._answer)
            os.close(self._alive)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self._pid, 0)
        answer: T = pickle.loads(data[8:])
        return answer


def _detach(parent: int) -> None:
    """No terminal to ask on, nothing printed or reported, no lookup, and no life after the parent."""
    os.setsid()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    logging.disable()
    link.queue, looking.active, looking.lookup = None, True, None

    def follow() -> None:
        os.read(parent, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=follow, daemon=True).start()


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    """A task's `timeout` is an alarm, and must not count the time that we take."""
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, left)
