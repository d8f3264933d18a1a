"""One line on stderr for each task that ends; on a terminal, also what is being waited for."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator

from pbdebug.cli.messages import say
from pbdebug.console import Console, wording
from pbdebug.model import diffs, failed, failures, outcome, printable
from pbdebug.session.api import Pause, Scope, State, Wrote

_MOST_HOSTS, _MOST_ITEMS = 10, 50
#: Seconds.
_REMINDER = 30
_COLOURS = {"ok": 32, "changed": 33, "skipped": 36, "failed": 31, "unreachable": 31}


class Progress:
    def __init__(self, console: Console, quiet: bool, show_output: bool = False) -> None:
        self._console, self._session, self._quiet = console, console.session, quiet
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._terminal and not os.environ.get("NO_COLOR")
        self._done = self._messages = 0
        #: For each side, how many lines of Ansible's own output have been shown; None to show none.
        self._lines = [0, 0] if show_output else None
        self._waiting = False
        #: By step, how many reminders it has had.
        self._reminded: dict[int, int] = {}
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
        session, state = self._session, self._session.status().state
        self.clear()
        last = len(session.summary.steps) - (state is not State.ENDED)
        if self._lines is not None:
            self._show_output(self._lines)
            self._done = max(last, 0)
        while self._done < last and (state is State.ENDED or not self._running(self._done)):
            self._write(self._line(self._done))
            for text in self._messages_of(self._done):
                say(textwrap.indent(text, "      "))
            self._done += 1
        for notice in session.notices()[self._messages :]:
            in_output = self._lines is not None and isinstance(notice, Wrote)
            if not in_output:
                say(wording.notice(notice, session.summary))
            self._messages += 1
        self._remind()
        if self._terminal and state is State.RUNNING and (running := self._running(self._done)):
            width = shutil.get_terminal_size().columns - 2
            self._write(printable(running, one_line=True)[:width])
            self._waiting = True

    def _remind(self) -> None:
        """Say which tasks are still running, each time another half minute of one has passed."""
        session, summary = self._session, self._session.summary
        for step in range(self._done, len(summary.steps)):
            running = (h for g in summary.groups(step) if "running" in g.statuses for h in g.hosts)
            since = {h: found.since for h in running if (found := session.activity(Scope(step, h)))}
            due = int((time.monotonic() - min(since.values())) // _REMINDER) if since else 0
            if due > self._reminded.get(step, 0) and session.status().state is not State.PAUSED:
                self._reminded[step] = due
                names = [summary.hosts[host] for host in since]
                more = f" and {len(names) - _MOST_HOSTS:,} more" if len(names) > _MOST_HOSTS else ""
                advice = (
                    " --stuck-after SECONDS shows what a task waits for."
                    if len(self._reminded) == due == 1 and not session.looks()
                    else ""
                )
                task = summary.steps[step]
                say(
                    f"Still running after {due * _REMINDER} s: '{task.name}' ({task.where}) on {', '.join(names[:_MOST_HOSTS])}{more}.{advice}"
                )

    def _show_output(self, shown: list[int]) -> None:
        sides = self._session.summary.run.sides
        for side in (0, 1):
            label = f"{sides[side].label}: " if self._session.summary.run.compare == "twin" else ""
            for line in self._session.output(side, shown[side], self._session.output_length(side)):
                say(label + line)
                shown[side] += 1

    def _messages_of(self, step: int) -> Iterator[str]:
        """What the playbook prints on purpose: `debug`, and the diff of a change."""
        summary = self._session.summary
        debug = summary.steps[step].module == "debug"
        wanted = "ok" if debug else "changed"
        hosts = sorted(
            (h, g.statuses.index(wanted))
            for g in summary.groups(step)
            if wanted in g.statuses
            for h in g.hosts
        )
        for host, side in hosts[:_MOST_HOSTS]:
            cell = self._session.cell(step, host, side)
            results = [item.result for item in cell.items if item.label is not None] if cell else []
            for result in results[:_MOST_ITEMS] or [cell and cell.result]:
                if debug and isinstance(result, dict) and not result.get("skipped"):
                    said = {k: v for k, v in result.items() if k not in ("changed", "failed")}
                    message = said.get("msg", said)
                    text = message if isinstance(message, str) else wording.show(message)
                    yield f"{summary.hosts[host]}: {failures.ending(text, 200, 20_000)}"
                elif self._wants_diffs() and (diff := diffs.unified(result)):
                    yield "\n".join([f"{summary.hosts[host]}:", *diff])
        if debug and len(hosts) > _MOST_HOSTS:
            yield f"and {len(hosts) - _MOST_HOSTS:,} more hosts, which --show-output prints"

    def _wants_diffs(self) -> bool:
        """Some modules return one unasked."""
        run = self._session.summary.run
        asked = any(re.fullmatch(r"--diff?|-[bCkKv]*D[bCkKv]*", word) for word in run.arguments)
        return asked or any(
            name in ("diff.always", "ANSIBLE_DIFF_ALWAYS") for name, _, _ in run.settings
        )

    def _running(self, step: int) -> str:
        session = self._session
        groups = session.summary.groups(step) if step < len(session.summary.steps) else []
        hosts = [host for group in groups if "running" in group.statuses for host in group.hosts]
        activity = session.activity(Scope(step, hosts[0])) if hosts else None
        if activity is None:
            return ""
        more = f" and {len(hosts) - 1} more" if len(hosts) > 1 else ""
        seconds = time.monotonic() - activity.since
        return f"  {step + 1:>3} {session.summary.steps[step].name}: {session.summary.hosts[hosts[0]]}{more} {activity.phase}, {seconds:.0f} s"

    def _line(self, step: int) -> str:
        summary = self._session.summary
        groups, sides = summary.groups(step), []
        for number, side in enumerate(summary.run.sides):
            counts: collections.Counter[str] = collections.Counter()
            for group in groups:
                if (status := outcome(group.statuses[number])) in _COLOURS:
                    counts[str(status)] += len(group.hosts)
            words = [
                f"\x1b[{_COLOURS[s]}m{n} {s}\x1b[0m" if self._colour else f"{n} {s}"
                for s, n in counts.items()
            ]
            again = sum(
                len(g.hosts) for g in groups if g.depth == "replayed" and g.statuses[number]
            )
            if words and again:
                words[-1] += f" ({again} replayed)"
            if cut := sum(len(g.hosts) for g in groups if g.statuses[number] == "running"):
                words.append(f"{cut} cut off, and may have taken effect")
            if words:
                label = f"{side.label} " if summary.run.compare == "twin" else ""
                sides.append(label + ", ".join(words))
        mark = (
            "!" if any(summary.severity(group.findings) == "problem" for group in groups) else " "
        )
        name = printable(summary.steps[step].name, one_line=True)
        return f"{mark} {step + 1:>3} {name}: {'; '.join(sides) or 'not run'}\n"

    def show_pause(self) -> None:
        session, pause = self._session, self._session.status().pause
        if pause is None or pause is self._pause:
            return
        self._pause = pause
        if pause.kind == "end":
            say("The play has ended.")
            return
        step, host = session.summary.steps[pause.step], self._console.cursor.host
        reason = wording.reason(pause.reason)
        place = {"before": "before", "item": f"before {pause.item} of", "failed": "after"}[
            pause.kind
        ]
        say(
            f"Paused {place} '{step.name}' ({step.where}) on {session.summary.hosts[host]}"
            + (f": {reason}" if reason else "")
        )
        for cell in session.cells(pause.step, host) if pause.kind == "failed" else ():
            if cell and failed(cell.status):
                say(
                    textwrap.indent(
                        wording.failure(cell, session.cause_at(Scope(pause.step, host))), "  "
                    )
                )
        if pause.kind == "failed" and (at_risk := wording.handlers_at_risk(session.summary)):
            say(f"  {at_risk}")
