"""The whole run at a glance: tasks down, and across, the hosts folded by behaviour."""

from __future__ import annotations

from pbdebug.model import Group, HostSet
from pbdebug.tui import marks
from pbdebug.tui.lines import Line, Span, clip, fit, pad, plural, tail
from pbdebug.tui.rows import Rows
from pbdebug.tui.values import duration
from pbdebug.tui.view import View
from pbdebug.tui.worker import Fetched, Worker

_COLUMN = 14
_TIMES = 23


def _speed(first: float, second: float) -> str:
    return f"{duration(first):>7}{duration(second):>8}{first / second:>6.1f}x "


class HostMap(Rows):
    HINT = "`↑↓←→` move  `Enter` goes there  `Esc` back.  A column is hosts that behaved alike."

    def __init__(self, view: View, worker: Worker) -> None:
        super().__init__("map")
        self.view = view
        self._read: Fetched[tuple[list[HostSet], tuple[float, float] | None]] = Fetched(
            worker, lambda: view.console.on_change()
        )
        self._steps = self._column = self._left = 0

    @property
    def _alike(self) -> list[HostSet]:
        return self._read.value[0] if self._read.value else []

    @property
    def _totals(self) -> tuple[float, float] | None:
        return self._read.value[1] if self._read.value else None

    def on_show(self) -> None:
        self.cursor = self.view.cursor.step
        self.rebuild()
        self.reveal(self.cursor)

    def rebuild(self) -> None:
        summary = self.view.summary
        self._steps = len(summary.steps)
        key = (self._steps, self.view.status.state, self.view.status.pause)
        self._read.want(key, lambda: (summary.alike(), summary.totals()))
        self._column = max(min(self._column, len(self._alike) - 1), 0)

    def count(self) -> int:
        return self._steps

    def _layout(self, width: int) -> tuple[int, range]:
        """The width of the names, and the columns in sight."""
        width -= _TIMES if self._totals else 0
        names = min(max(width - _COLUMN * len(self._alike), width // 3), 56)
        room = max((width - names) // _COLUMN, 1)
        self._left = min(max(self._left, self._column - room + 1), self._column)
        return names, range(self._left, min(self._left + room, len(self._alike)))

    def heading(self, width: int) -> Line:
        names, columns = self._layout(width)
        summary = self.view.summary
        line = fit([Span("─", "rule"), Span(" Map ", self.title_tone())], names, "─", "rule")
        if self._totals:
            first, second = (clip(side.label, 7) for side in summary.run.sides)
            line.append(Span(f"{first:>7}{second:>8}  speed ", "dim"))
        for column in columns:
            hosts = self._alike[column]
            more = f" +{len(hosts) - 1}" if len(hosts) > 1 else ""
            name = tail(summary.hosts[hosts.first], _COLUMN - 3 - len(more)) + more
            title = Span(f" {name} ", "key" if column == self._column else "title")
            line += fit([Span("┬", "rule"), title], _COLUMN, "─", "rule")
        return fit(line, width, "─", "rule")

    def row(self, index: int, width: int) -> Line:
        summary = self.view.summary
        names, columns = self._layout(width)
        number = Span(f" {index + 1:>{len(str(self._steps))}} ", "dim")
        line = fit([number, Span(summary.steps[index].name)], names)
        if self._totals:
            seconds = summary.seconds[index]
            line.append(Span(pad(_speed(*seconds) if all(seconds) else "", _TIMES), "dim"))
        for column in columns:
            hosts = self._alike[column]
            groups = [Group(*summary.behaviour(index, hosts.first), hosts)]
            here = (index, column) == (self.cursor, self._column)
            cell = [marks.severity(summary, groups), Span(" "), *marks.statuses(summary, groups)]
            click = f"column({column})"
            line.append(Span("▶", "key") if here else Span("│", "rule"))
            line += [span._replace(click=click) for span in fit(cell, _COLUMN - 1)]
        return line

    def searched(self, index: int) -> str:
        return self.view.summary.steps[index].name

    def summary(self) -> Line:
        summary = self.view.summary
        hosts = f" {plural(len(summary.hosts), 'host')} in {plural(len(self._alike), 'group')}. "
        if not self._totals:
            return [Span(hosts, "dim")]
        (first, second), (one, other) = self._totals, (side.label for side in summary.run.sides)
        times = f"{one} {duration(first)}, {other} {duration(second)}: "
        return [Span(hosts, "dim"), Span(times), Span(f"speed-up {first / second:.1f}x", "title")]

    def point(self, column: int) -> None:
        self._column = max(min(column, len(self._alike) - 1), 0)
        self.sync()

    def action_sideways(self, by: int) -> None:
        self.point(self._column + by)

    def action_choose(self) -> None:
        if self._alike and self.cursor < self._steps:
            self.view.select(self.cursor, self._alike[self._column].first)
            self.call_later(self.screen.run_action, "back")
