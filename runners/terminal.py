"""The terminal behind Ansible's /dev/tty, on which vault scripts, gpg and ssh ask their questions.

Each ansible-playbook has a pseudo-terminal of its own. When something is written on it, the front
end lends the user's terminal, and bytes are copied both ways until the question is over.
"""

from __future__ import annotations

import contextlib
import os
import select
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator

_TICK = 0.05  # seconds
#: How long after an answer a program may still ask again without the terminal changing hands.
_AFTER_ANSWER = 0.5
_AT_REST = termios.ECHO | termios.ICANON


def exists() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True


class Terminal:
    def __init__(self, processes: int, changed: Callable[[], None]) -> None:
        #: For each process, our end and then its end.
        self.pairs = [os.openpty() for _ in range(processes)]
        #: Whether a program has written something that the user has not seen.
        self.wanted = False
        self._changed = changed
        self._moved = [threading.Event() for _ in self.pairs]
        self._served = threading.Event()
        self._closing = os.pipe()
        #: Who was asked, the question and what was typed: in memory, until the other side asks.
        self._answers: list[tuple[int, bytes, bytes]] = []
        threading.Thread(target=self._watch, name="terminal", daemon=True).start()

    def moved_on(self, process: int) -> None:
        """The process has come to a point at which no program of its can be asking."""
        self._moved[process].set()

    def _watch(self) -> None:
        closing, ours = self._closing[0], [end for end, _ in self.pairs]
        while closing not in select.select([closing, *ours], [], [])[0]:
            self._served.clear()
            for each in self._moved:
                each.clear()
            self.wanted = True
            self._changed()
            while not (self._served.wait(0.5) or _ready([closing], 0)):
                pass
        for number in (closing, *(end for pair in self.pairs for end in pair)):
            os.close(number)

    def close(self) -> None:
        os.close(self._closing[1])

    def lend(self) -> None:
        """Join the user's terminal to each program that wants it, until that one is done."""
        try:
            with contextlib.suppress(OSError, termios.error), _users_terminal() as user:
                for process, (ours, _) in enumerate(self.pairs):
                    if written := self._unanswered(process, _drain(ours)):
                        termios.tcsetwinsize(ours, termios.tcgetwinsize(user))
                        self._converse(process, user, written)
        finally:
            self.wanted = False
            self._served.set()

    def pass_typing(self) -> None:
        """For a program that reads the terminal without having written on it."""
        with contextlib.suppress(OSError):
            if os.tcgetpgrp(0) == os.getpgrp() and _ready([0], 0):
                line = os.read(0, 4096) or b"\x04"
                for ours, _ in self.pairs:
                    os.write(ours, line)
                    _drain(ours)  # its echo

    def _unanswered(self, process: int, written: bytes) -> bytes:
        """Answer what the other side of a twin run has just asked too. Return the rest."""
        ours = self.pairs[process][0]
        for entry in list(self._answers):
            asker, question, typed = entry
            if asker != process and written.rstrip().endswith(question):
                self._answers.remove(entry)
                os.write(ours, typed)
                written = _drain(ours).partition(b"\n")[2]
        return written if written.strip() else b""

    def _converse(self, process: int, user: int, written: bytes) -> None:
        ours, theirs = self.pairs[process]
        os.write(user, written)
        typed, answered, last = b"", False, time.monotonic()
        while True:
            ready = _ready([ours, user], _TICK)
            if ours in ready:
                data = os.read(ours, 4096)
                os.write(user, data)
                self._moved[process].clear()
                written += b"" if typed else data[-4096:]
                last = time.monotonic()
            if user in ready:
                if not (data := os.read(user, 4096)):
                    return  # it has hung up
                os.write(ours, data)
                typed += data
                if typed.endswith((b"\r", b"\n", b"\x04")):
                    if len(self.pairs) > 1 and written.strip():
                        self._answers.append((process, written.strip(), typed))
                    written, typed, answered, last = b"", b"", True, time.monotonic()
            at_rest = termios.tcgetattr(theirs)[3] & _AT_REST == _AT_REST
            done = answered and not written.strip() and time.monotonic() - last > _AFTER_ANSWER
            if not ready and (self._moved[process].is_set() or (at_rest and done)):
                return


def _ready(numbers: list[int], seconds: float) -> list[int]:
    return select.select(numbers, [], [], seconds)[0]


def _drain(number: int) -> bytes:
    data = b""
    while len(data) < 1 << 16 and _ready([number], _TICK):
        data += os.read(number, 4096)
    return data


@contextlib.contextmanager
def _users_terminal() -> Iterator[int]:
    with open("/dev/tty", "r+b", buffering=0) as file:
        before = termios.tcgetattr(file)
        tty.setraw(file.fileno(), termios.TCSANOW)
        try:
            yield file.fileno()
        finally:
            termios.tcsetattr(file, termios.TCSADRAIN, before)
