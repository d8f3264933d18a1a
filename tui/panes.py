"""Connection, Payload types, Async paths and Target: the two sides beside each other."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import islice
from typing import ClassVar

from textual.binding import Binding, BindingType

from pbdebug.panes import Pane, Row
from pbdebug.tui.lines import Line, Span, fit, labelled, measure, rule, spread, tab, wrap
from pbdebug.tui.messages import Run, Say
from pbdebug.tui.rows import Entry, Listing
from pbdebug.tui.table import Table
from pbdebug.tui.view import View

TITLES = ("Connection", "Payload types", "Async paths", "Target")
KEYS = "1238"
_MARKS = {
    "problem": (Span("!", "problem"), "bold", "alarm"),
    "differs": (Span("~", "warn"), "", ""),
    "unknown": (Span("?", "warn"), "dim", ""),
    "equal": (Span(" "), "dim", ""),
}
_MOST_ROWS = 5000
_FOLD = "fold"


def problems(pane: Pane) -> int:
    return sum(row.mark == "problem" for row in pane.rows)


def share(needs: Sequence[Sequence[int]], height: int) -> list[int]:
    """Split up to `height` between panes. Each has wishes, from the most to the least pressing."""
    heights = [1] * len(needs)
    for wishes in zip(*needs, strict=True):
        while sum(heights) < height:
            short = [n for n, wish in enumerate(wishes) if heights[n] < wish]
            if not short:
                break
            heights[min(short, key=heights.__getitem__)] += 1
    return heights


class PaneView(Listing):
    HINT = "`w` why this value  `Enter` unfolds equal rows  `z` zoom  `Esc` back"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("w", "why")]

    def __init__(self, view: View, number: int) -> None:
        super().__init__(f"pane{number}")
        self.view, self.number = view, number
        #: Whether the panes share one place, as tabs.
        self.tabbed = False
        self._unfolded = False
        self._seen: object = None

    @property
    def pane(self) -> Pane:
        panes = self.view.panes
        return panes[self.number] if panes else Pane(TITLES[self.number], [], "", (False, False))

    def _names(self) -> list[Line]:
        return [
            [
                Span(f" {side.label} ", "title"),
                Span(("(predicted) " if predicted else ""), "violet italic"),
            ]
            for side, predicted in zip(
                self.view.summary.run.sides, self.pane.predicted, strict=True
            )
        ]

    def _tab(self, number: int) -> list[Span]:
        count = problems(self.view.panes[number]) if self.view.panes else 0
        name, action = f"{KEYS[number]} {TITLES[number]}", f"pane({number})"
        title = Span(f" {name} ", self.title_tone(), action)
        if self.tabbed:
            title = tab(name, number == self.number, title.tone, action)
        return [title, Span(f"!{count} " if count else "", "problem", action)]

    def _subject(self) -> list[Span]:
        view = self.view
        if view.step is None:
            return []
        items = next((cell.items for cell in view.cells if cell and cell.items), ())
        item = f" item {view.shown.item + 1}" if len(items) > 1 else ""
        behind = view.shown != view.cursor
        task = f"{('previous ' if behind else '')}task {view.shown.step + 1}{item}"
        return [Span(f" {task}, {view.host} ", "warn" if behind else "dim")]

    def heading(self, width: int) -> Line:
        if self.tabbed:
            tabs = [span for number in range(len(TITLES)) for span in self._tab(number)]
            return rule(tabs, self._subject() if measure(tabs) < width - 24 else [], width)
        table = Table.of(self.view.summary, width)
        names, first = self._names(), table.sides[0]
        subject = self._subject() if self.number == 0 or self.zoomed else []
        if measure([*names[first], *subject]) <= table.column:
            names[first] = spread(names[first], subject, table.column, "─", "rule")
        return fit(table.heading(self._tab(self.number), names), width, "─", "rule")

    def inputs(self) -> Hashable:
        return self.view.version, self._unfolded, self.tabbed

    def _entries(self, row: Row, table: Table) -> list[Entry]:
        mark, tone, ground = _MARKS.get(row.mark, _MARKS["differs"])
        indent = " " * min(row.depth, table.label // 3)
        labels = [indent + each for each in wrap(row.label, table.label - 3 - len(indent))]
        cells = [wrap(value, table.column) for value in row.values]
        if row.mark != "problem" and not (self.zoomed or self._unfolded):
            labels, cells = [indent + row.label], [[value] for value in row.values]
        return [Entry(line, row, ground) for line in table.lines(mark, labels, cells, tone)]

    def _note(self, width: int) -> list[Entry]:
        note = self.pane.note
        return [Entry(line) for line in labelled(Span("  "), note, width, "dim")] if note else []

    def needs(self, width: int) -> tuple[int, int, int, int]:
        """Heights that show: something, the problems, all that is not equal, and everything."""
        table, rows = Table.of(self.view.summary, width - 1), self.pane.rows
        urgent = islice((row for row in rows if row.mark == "problem"), 30)
        first = sum(len(self._entries(row, table)) for row in urgent)
        rest = len(rows) - problems(self.pane)
        odd = sum(row.mark not in ("problem", "equal") for row in rows)
        note = len(self._note(width - 1))
        return 2, 1 + first, 1 + first + odd + (rest > odd) + note, 1 + first + rest + note

    def build(self, width: int) -> list[Entry]:
        table, rows = Table.of(self.view.summary, width), self.pane.rows
        entries = []
        if self.tabbed and rows:
            line = [Span(" " * table.label)]
            for side in table.sides:
                name = self._names()[side]
                line += [Span("│", "rule"), *name, Span(" " * (table.column + 1 - measure(name)))]
            entries.append(Entry(line))
        note = self._note(width)
        equal = sum(row.mark == "equal" for row in rows)
        made = [self._entries(row, table) for row in rows[:_MOST_ROWS] if row.mark != "equal"]
        room = self.page - len(entries) - len(note) - sum(map(len, made))
        whole = self.zoomed or self._unfolded or equal <= room
        spare = kept = equal if whole else max(room - 1, 0)
        ready = iter(made)
        for row in rows[:_MOST_ROWS]:
            if row.mark != "equal":
                entries += next(ready)
            elif spare:
                spare -= 1
                entries += self._entries(row, table)
        if kept < equal:
            fold = table.lines(Span(" "), [f"▸ +{equal - kept:,} equal"], [[], []], "dim")
            entries.append(Entry(fold[0], _FOLD))
        elif len(rows) > _MOST_ROWS:
            entries.append(Entry([Span(f"  … {len(rows) - _MOST_ROWS:,} more rows", "dim")]))
        return entries + note

    def rebuild(self) -> None:
        super().rebuild()
        if self.view.shown != self._seen:
            self._seen, self.cursor = self.view.shown, int(self.tabbed)
            self.scroll_row(0)

    def action_choose(self) -> None:
        self._unfolded = not self._unfolded
        self.sync()

    @property
    def value(self) -> str | None:
        return (
            "\n".join(dict.fromkeys(filter(None, self.subject.values)))
            if isinstance(self.subject, Row)
            else None
        )

    def action_why(self) -> None:
        if isinstance(self.subject, Row) and self.subject.variable:
            self.post_message(Run(f"why {self.subject.variable}"))
        else:
            self.post_message(Say("No variable is behind this row."))
