"""What one console remembers: the step and host that it looks at."""

from __future__ import annotations

import difflib
from collections.abc import Callable

from pbdebug.console.editor import open_in_editor
from pbdebug.model import Finding, Step, UsageError
from pbdebug.session.api import Debugger, Pause, Scope, Session


class Console:
    def __init__(self, session: Session) -> None:
        self.session, self.summary = session, session.summary
        #: Set by `host all`: mending then applies to every host.
        self.all_hosts = False
        #: A front end that owns the terminal replaces this with one that releases it first.
        self.editor: Callable[[str, int], None] = open_in_editor
        #: Whether `reveal` is allowed: only where the value goes to a screen and nowhere else.
        self.can_reveal = False
        #: What `watch` has been given where no play runs any more.
        self.watched: list[str] = []
        #: Called, from any thread, after the cursor has been moved or a command has run.
        self.on_change: Callable[[], None] = lambda: None
        self._at: tuple[Pause | None, Scope] = (None, Scope())
        for step in (
            self.summary.steps_with("failed", "unreachable")[:1] if not session.debugger else ()
        ):
            groups = self.summary.groups(step)
            hosts = next(g.hosts for g in groups if {"failed", "unreachable"} & {*g.statuses})
            self._at = (None, Scope(step, hosts.first))

    @property
    def cursor(self) -> Scope:
        """It goes to each new pause, and stays on its host if it can."""
        pause, (seen, cursor) = self.session.status().pause, self._at
        if pause is not None and pause is not seen:
            may_come = pause.kind == "before" and not pause.together
            keep = cursor.host in pause.hosts or may_come or not pause.hosts
            cursor = pause.focus or Scope(pause.step, cursor.host if keep else pause.hosts[0])
            self._at = (pause, cursor)
        return cursor

    def select(self, step: int | None = None, host: int | None = None, item: int = 0) -> None:
        """Move the cursor. Choosing a host ends `host all`."""
        now = self.cursor
        self.all_hosts = self.all_hosts and host is None
        moved = Scope(now.step if step is None else step, now.host if host is None else host, item)
        self._at = (self._at[0], moved)
        self.on_change()

    def show(self, finding: Finding) -> None:
        self.select(finding.step, finding.host, finding.item)

    def host_named(self, name: str) -> int:
        number = self.summary.host_number(name)
        if number is None and self.session.debugger:
            number = self.session.debugger.find_host(name)
        if number is None:
            near = ", ".join(difflib.get_close_matches(name, self.summary.hosts, 5, 0.3))
            raise UsageError(f"There is no host {name!r}." + (f" Near: {near}." if near else ""))
        return number

    @property
    def debugger(self) -> Debugger:
        if self.session.debugger is None:
            raise UsageError("That needs a running play, and this is a recording.")
        return self.session.debugger

    @property
    def step(self) -> Step:
        if not self.summary.steps:
            raise UsageError("No task has been reached.")
        return self.summary.steps[self.cursor.step]
