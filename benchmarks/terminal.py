"""Drives the real TUI on a pseudo-terminal, as a person would."""

from __future__ import annotations

import time
from pathlib import Path

import pexpect
import workloads

_ENDED = " ended "


class Terminal:
    def __init__(self, folder: Path) -> None:
        """Returns once the play is paused before its first task."""
        began = time.perf_counter()
        self._tui = pexpect.spawn(
            str(workloads.BIN / "pbdebug"),
            ["site.yml"],
            cwd=folder,
            env=workloads.environment(folder),
            dimensions=(36, 120),
            timeout=1800,
            maxread=65536,
        )
        self._tui.delaybeforesend = None
        self._tui.expect_exact("paused before 1/")
        self.launch = time.perf_counter() - began

    def press(self, key: str, until: str) -> float:
        """Seconds until the text is on screen."""
        pressed = time.perf_counter()
        self._tui.send(key)
        self._tui.expect_exact(until)
        return time.perf_counter() - pressed

    def shows(self, text: str, within: float) -> bool:
        """Whether the text came with the last answer, or comes in time."""
        if text.encode() in self._tui.before:
            return True
        return self._tui.expect_exact([text, pexpect.TIMEOUT], timeout=within) == 0

    def quit(self) -> None:
        self._tui.send("qy")  # an unfinished play asks first
        self._tui.expect(pexpect.EOF)
        self._tui.wait()


def play_through(folder: Path) -> None:
    terminal = Terminal(folder)
    terminal.press("c", _ENDED)
    terminal.quit()


def step(folder: Path, tasks: int) -> list[float]:
    """Seconds to launch, and then for `n` on each task."""
    terminal = Terminal(folder)
    found = [terminal.launch]
    for number in range(2, tasks + 2):
        time.sleep(1)
        found.append(terminal.press("n", f"paused before {number}/"))
    terminal.quit()
    return found


def answers_while_running(folder: Path) -> list[float]:
    """Seconds to open the map and to leave it, twice a second from the first task to the last."""
    terminal, found = Terminal(folder), []
    terminal.press("c", "running")
    over = False
    while not over:
        for text in (" Map ", " Tasks "):
            found.append(terminal.press("m", text))
            over = over or terminal.shows(_ENDED, within=0.5)
    terminal.quit()
    return found
