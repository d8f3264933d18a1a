"""One line on stderr for each task that ends; on a terminal, also what is being waited for."""

from __future__ import annotations

import collections
import contextlib
import os
import shutil
import sys
import time

from pbdebug.cli import say
from pbdebug.model import outcome, printable
from pbdebug.session.live import LiveSession
from pbdebug.session.views import Pause

_COLOURS = {"ok": 32, "changed": 33, "skipped": 36, "failed": 31, "unreachable": 31}


class Progress:
    def __init__(self, session: LiveSession, quiet: bool) -> None:
        self._session, self._quiet = session, quiet
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._terminal and not os.environ.get("NO_COLOR")
        self._done = self._messages = 0
        self._waiting = False
        self._pause: Pause | None = None

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._waiting:
            self._write("\r\x1b[K")
            self._waiting = False

    def update(self) -> None:
        if self._quiet:
            return
        session = self._session
        self.clear()
        last = len(session.board.steps) - (session.state != "ended")
        while self._done < last and (session.state == "ended" or not self._running(self._done)):
            self._write(self._line(self._done))
            self._done += 1
        for message in session.messages[self._messages :]:
            say(message)
            self._messages += 1
        if self._terminal and session.state == "running" and (running := self._running(self._done)):
            width = shutil.get_terminal_size().columns - 2
            self._write(printable(running, one_line=True)[:width])
            self._waiting = True

    def _running(self, step: int) -> str:
        session = self._session
        groups = session.board.groups(step) if step < len(session.board.steps) else []
        hosts = [host for group in groups if "running" in group.statuses for host in group.hosts]
        activity = session.activity(step, hosts[0]) if hosts else None
        if activity is None:
            return ""
        more = f" and {len(hosts) - 1} more" * (len(hosts) > 1)
        seconds = time.monotonic() - activity.since
        return f"  {step + 1:>3} {session.board.steps[step].name}: {session.board.hosts[hosts[0]]}{more} {activity.phase}, {seconds:.0f} s"

    def _line(self, step: int) -> str:
        board = self._session.board
        groups, sides = board.groups(step), []
        for number, side in enumerate(board.run.sides):
            counts: collections.Counter[str] = collections.Counter()
            for group in groups:
                if (status := outcome(group.statuses[number])) in _COLOURS:
                    counts[str(status)] += len(group.hosts)
            words = [
                f"\x1b[{_COLOURS[s]}m{n} {s}\x1b[0m" if self._colour else f"{n} {s}"
                for s, n in counts.items()
            ]
            if words:
                sides.append(f"{side.label} {', '.join(words)}")
        mark = "!" if any(board.severity(group.findings) == "problem" for group in groups) else " "
        name = printable(board.steps[step].name, one_line=True)
        return f"{mark} {step + 1:>3} {name}: {'; '.join(sides) or 'not run'}\n"

    def show_pause(self) -> None:
        session, pause = self._session, self._session.pause
        if pause is None or pause is self._pause:
            return
        self._pause = pause
        if pause.kind == "end":
            say("The play has ended.")
            return
        step, host = session.board.steps[pause.step], session.cursor.host
        place = {"before": "before", "item": f"before {pause.item} of", "failed": "after"}[
            pause.kind
        ]
        say(
            f"Paused {place} '{step.name}' ({step.where}) on {session.board.hosts[host]}"
            + f": {pause.reason}" * bool(pause.reason)
        )
        for cell in session.cells(pause.step, host) if pause.kind == "failed" else ():
            if cell and outcome(cell.status) in ("failed", "unreachable"):
                failed = [
                    item
                    for item in cell.items
                    if item.label is not None and item.status in ("failed", "unreachable")
                ]
                for label, result in [
                    (f"item {item.label}: ", item.result) for item in failed[:5]
                ] or [("", cell.result)]:
                    say(f"  {label}{(result or {}).get('msg', 'failed')}")
                if found := cell.explanation:
                    say(f"  {found.where}: {found.problem} in {found.expression}")
                    if found.near:
                        say(f"  Did you mean {', '.join(found.near)}?")
