"""What the panels look at: the console's cursor, and the slow reads for it, made once."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from pbdebug.console import Console
from pbdebug.model import Cell, Group, Item, Step
from pbdebug.model.causes import Cause
from pbdebug.panes import Pane, panes
from pbdebug.session.api import FailureGroup, Scope, State
from pbdebug.tui.marks import failed


class Place(NamedTuple):
    """Lines of a file."""

    source: str
    path: str
    line: int
    end: int

    @classmethod
    def of(cls, step: Step) -> Place:
        return cls(step.source, step.path, step.line, step.end)


class View:
    def __init__(self, console: Console) -> None:
        self.console, self.session, self.summary = console, console.session, console.summary
        #: Read once for each repaint, so that all panels show one moment.
        self.status = self.session.status()
        #: The console's cursor, except that it follows a running play until the user moves it.
        self.cursor = Scope()
        self.step: Step | None = None
        #: Hosts that have failed for different reasons are in different groups.
        self.groups: list[Group] = []
        self.failure_groups: list[FailureGroup] = []
        self._grouped: Hashable = None
        self._cause: list[Cause | None] | None = None
        #: What the panes and the result show: the step before, while the selected one has not run.
        self.shown = Scope()
        #: Shown in the source instead of the selected step: a task ahead, or a definition.
        self.peek: Place | None = None
        #: Counts commands, since any of them may change what a variable or an argument is.
        self.commands = 0
        #: Changes whenever `cells` may have.
        self.version: Hashable = None
        self._rested = console.cursor
        self._read: Hashable = None
        self._cells: tuple[Cell | None, Cell | None] | None = None
        self._panes: tuple[Pane, ...] | None = None

    def update(self) -> None:
        self.status, summary = self.session.status(), self.summary
        cursor = self.console.cursor
        if not summary.steps or not summary.hosts:
            return
        if self.status.at_rest:
            self._rested = cursor
        elif cursor == self._rested:
            cursor = Scope(latest := len(summary.steps) - 1, cursor.host)
            there = [each.hosts for each in summary.groups(latest) if any(each.statuses)]
            has_left = {"failed", "unreachable"} & {*summary.behaviour(*self._rested[:2]).statuses}
            if there and has_left and not any(cursor.host in each for each in there):
                cursor = Scope(latest, there[0].first)
        cursor = cursor._replace(step=min(cursor.step, len(summary.steps) - 1))
        if cursor != self.cursor:
            self.peek = None
        self.cursor, self.step = cursor, summary.steps[cursor.step]
        behind = self.waiting and cursor.step > 0
        self.shown = Scope(cursor.step - 1, cursor.host) if behind else cursor
        self._group()
        behaviour = summary.behaviour(*self.shown[:2])
        read = (
            self.shown[:2],
            behaviour,
            self.status.pause,
            len(summary.findings),
            len(summary.events),
            len(self.session.notices()),
            tuple(self.failure_groups),
        )
        if read != self._read:
            self._read, self._cells, self._cause = read, None, None
        if (read, self.shown.item) != self.version:
            self.version, self._panes = (read, self.shown.item), None

    def _group(self) -> None:
        step = self.shown.step
        grouped = (step, self.status.pause, tuple(self.summary.groups(step)))
        if grouped != self._grouped:
            self._grouped, self.failure_groups = grouped, self.session.failure_groups(step)
        reasons = self.failure_groups if step == self.cursor.step else []
        self.groups = self.session.groups(self.cursor.step, reasons)

    @property
    def waiting(self) -> bool:
        """Whether the play is paused on the selected step, before it has run."""
        pause = self.status.held
        return pause is not None and (pause.kind, pause.step) == ("before", self.cursor.step)

    @property
    def following(self) -> bool:
        """Whether the play is running, and the selected step is its latest."""
        return (
            self.status.state is State.RUNNING and self.cursor.step == len(self.summary.steps) - 1
        )

    @property
    def failures(self) -> list[Cell]:
        return [cell for cell in self.cells if cell and failed(cell.status)]

    @property
    def held(self) -> bool:
        """Whether the play is paused at a failure."""
        return self.status.held is not None and self.status.held.kind == "failed"

    @property
    def troubled(self) -> bool:
        """Whether a problem touches the shown task on the shown host."""
        found = self.summary.behaviour(*self.shown[:2]).findings if self.step else ()
        return self.summary.severity(found) == "problem"

    @property
    def cause(self) -> Cause | None:
        """Of the shown task's failure on the shown host."""
        if self._cause is None:
            is_wanted = self.failures or (self.status.at_rest and self.running)
            self._cause = [self.session.cause_at(self.shown) if is_wanted else None]
        return self._cause[0]

    @property
    def running(self) -> bool:
        """Whether the shown task has not ended on the shown host."""
        return bool(self.step) and "running" in self.summary.behaviour(*self.shown[:2]).statuses

    def part_of(self, cell: Cell) -> Cell | Item:
        """The selected loop item, or the whole of a task without a loop."""
        at = self.shown.item
        return cell.items[at] if at < len(cell.items) and cell.items[at].label is not None else cell

    def peek_at(self, where: str) -> None:
        path, _, line = where.rpartition(":")
        if line.isdigit():
            self.peek = Place(self.session.source_name(path), path, int(line), int(line))

    def peek_at_culprit(self) -> None:
        """Show the place to change; or else the template or module that a failure lies in."""
        origin = self.cause and self.cause.origin
        places = [cell.explanation.where for cell in self.failures if cell.explanation]
        for where in [origin.where] if origin and origin.where else places[:1]:
            self.peek_at(where)

    @property
    def host(self) -> str:
        return self.summary.hosts[self.cursor.host] if self.step else ""

    @property
    def place(self) -> Place | None:
        return self.peek or (Place.of(self.step) if self.step else None)

    @property
    def cells(self) -> tuple[Cell | None, Cell | None]:
        if self._cells is None:
            self._cells = self.session.cells(*self.shown[:2]) if self.step else (None, None)
        return self._cells

    @property
    def panes(self) -> tuple[Pane, ...]:
        if self._panes is None:
            self._panes = panes(self.session, *self.shown) if self.step else ()
        return self._panes

    def select_failed_item(self) -> None:
        items = (pair for cell in self.cells if cell for pair in enumerate(cell.items))
        number = next((number for number, item in items if failed(item.status)), 0)
        if number and not self.cursor.item:
            self.select(item=number)

    def select(self, step: int | None = None, host: int | None = None, item: int = 0) -> None:
        self.peek = None
        step = self.cursor.step if step is None else step
        groups = self.summary.groups(step)
        if host is None and groups and not any(self.cursor.host in g.hosts for g in groups):
            host = groups[0].hosts.first
        self.console.select(step, host, item)
        self.update()
        if self.held and self.failures and not item:
            self.select_failed_item()
            self.peek_at_culprit()
