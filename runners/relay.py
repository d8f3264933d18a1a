"""Runs a command on a terminal of its own, so that its output can wait while the TUI has the user's."""

from __future__ import annotations

import contextlib
import os
import select
import subprocess
import termios
import threading
import tty
from collections.abc import Callable, Mapping, Sequence

#: Bytes. Of more than this, only the end is shown afterwards.
_MOST_HELD = 4 << 20


class Relay:
    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, termios.tcgetwinsize(0))
        try:
            self.process = subprocess.Popen(
                command, env=env, pass_fds=[theirs], preexec_fn=lambda: os.login_tty(theirs)
            )
        finally:
            os.close(theirs)
        self._held, self._lock = bytearray(), threading.Lock()
        self._reader = threading.Thread(target=self._read, name="relay", daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(self._ours, 1 << 16):
                with self._lock:
                    self._held += data
                    del self._held[:-_MOST_HELD]

    def _show(self) -> None:
        with self._lock:
            data, self._held = bytes(self._held), bytearray()
        while data:
            data = data[os.write(1, data) :]

    def show_until(self, wanted: Callable[[], object]) -> bool:
        """Join it to the user's terminal. False once the command has ended."""
        before = termios.tcgetattr(0)
        tty.setraw(0, termios.TCSANOW)
        try:
            while self.process.poll() is None:
                self._show()
                if wanted():
                    return True
                with contextlib.suppress(OSError, termios.error):
                    termios.tcsetwinsize(self._ours, termios.tcgetwinsize(0))
                    if select.select([0], [], [], 0.03)[0]:
                        os.write(self._ours, os.read(0, 4096))
            self._reader.join(1)
            self._show()
            return False
        finally:
            termios.tcsetattr(0, termios.TCSADRAIN, before)
