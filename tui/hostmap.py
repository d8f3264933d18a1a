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
            worker, self.sync
        )
        self._alike: list[HostSet] = []
        self._totals: tuple[float, float] | None = None
        self._steps = self._column = self._left = 0

    def on_show(self) -> None:
        self.cursor = self.view.cursor.step
        self.rebuild()
        self.reveal(self.cursor)

    def rebuild(self) -> None:
        board, session = self.view.board, self.view.session
        self._steps = len(board.steps)
        key = (self._steps, session.state, session.pause)
        self._read.want(key, lambda: (board.alike(), board.totals()))
        self._alike, self._totals = self._read.value or ([], None)
        self._column = max(min(self._column, len(self._alike) - 1), 0)

    def count(self) -> int:
        return self._steps + 2

    def selectable(self, index: int) -> bool:
        return index < self._steps

    def _layout(self, width: int) -> tuple[int, range]:
        """The width of the names, and the columns in sight."""
        width -= _TIMES * bool(self._totals)
        names = min(max(width - _COLUMN * len(self._alike), width // 3), 56)
        room = max((width - names) // _COLUMN, 1)
        self._left = min(max(self._left, self._column - room + 1), self._column)
        return names, range(self._left, min(self._left + room, len(self._alike)))

    def heading(self, width: int) -> Line:
        names, columns = self._layout(width)
        board = self.view.board
        line = fit([Span("─", "rule"), Span(" Map ", self.title_tone())], names, "─", "rule")
        if self._totals:
            first, second = (clip(side.label, 7) for side in board.run.sides)
            line.append(Span(f"{first:>7}{second:>8}  speed ", "dim"))
        for column in columns:
            hosts = self._alike[column]
            more = f" +{len(hosts) - 1}" * (len(hosts) > 1)
            name = tail(board.hosts[hosts.first], _COLUMN - 3 - len(more)) + more
            title = Span(f" {name} ", "key" if column == self._column else "title")
            line += fit([Span("┬", "rule"), title], _COLUMN, "─", "rule")
        return fit(line, width, "─", "rule")

    def row(self, index: int, width: int) -> Line:
        if index >= self._steps:
            return [Span(f" {self.summary}", "dim")] if index > self._steps else []
        board = self.view.board
        names, columns = self._layout(width)
        number = Span(f" {index + 1:>{len(str(self._steps))}} ", "dim")
        line = fit([number, Span(board.steps[index].name)], names)
        if self._totals:
            seconds = board.seconds[index]
            line.append(Span(pad(_speed(*seconds) if all(seconds) else "", _TIMES), "dim"))
        for column in columns:
            hosts = self._alike[column]
            groups = [Group(*board.behaviour(index, hosts.first), hosts)]
            here = (index, column) == (self.cursor, self._column)
            cell = [marks.severity(board, groups), Span(" "), *marks.statuses(board, groups)]
            click = f"column({column})"
            line.append(Span("▶", "key") if here else Span("│", "rule"))
            line += [span._replace(click=click) for span in fit(cell, _COLUMN - 1)]
        return line

    def searched(self, index: int) -> str:
        return self.view.board.steps[index].name

    @property
    def summary(self) -> str:
        board = self.view.board
        text = f"{plural(len(board.hosts), 'host')} in {plural(len(self._alike), 'group')}."
        if self._totals:
            (first, second), (one, other) = self._totals, (s.label for s in board.run.sides)
            text += f" In all, {one} {duration(first)} and {other} {duration(second)}:"
            text += f" {other} is {first / second:.1f}x as fast."
        return text

    def point(self, column: int) -> None:
        self._column = max(min(column, len(self._alike) - 1), 0)
        self.sync()

    def action_sideways(self, by: int) -> None:
        self.point(self._column + by)

    def action_choose(self) -> None:
        if self._alike and self.cursor < self._steps:
            self.view.select(self.cursor, self._alike[self._column].first)
            self.call_later(self.screen.run_action, "back")
