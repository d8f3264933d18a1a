"""A label beside one column for each side, as the panes and the result both need."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from pbdebug.store.summary import Summary
from pbdebug.tui import marks
from pbdebug.tui.lines import Line, Span, fit, pad


class Table(NamedTuple):
    label: int
    column: int
    sides: Sequence[int]

    @classmethod
    def across(cls, width: int, sides: Sequence[int], widest: int = 40) -> Table:
        label = min(max(width // 4, 26), width // 3, widest)
        return cls(label, max((width - label) // len(sides) - 2, 4), sides)

    @classmethod
    def of(cls, summary: Summary, width: int) -> Table:
        return cls.across(width, marks.sides(summary))

    def heading(self, title: Line, names: Sequence[Line]) -> list[Span]:
        line = fit([Span("─", "rule"), *title], self.label, "─", "rule")
        for side in self.sides:
            line += fit([Span("┬", "rule"), *names[side]], self.column + 2, "─", "rule")
        return line

    def lines(
        self, mark: Span, labels: Sequence[str], cells: Sequence[Sequence[str]], tone: str
    ) -> list[Line]:
        """`labels` and each side's cell are already wrapped."""
        lines: list[Line] = []
        columns = [cells[side] for side in self.sides]
        for label, *values in zip_longest(labels, *columns, fillvalue=""):
            line = [Span(" ") if lines else mark, Span(pad(f" {label}", self.label - 1), tone)]
            for value in values:
                line += [Span("│ ", "rule"), Span(pad(value, self.column), tone)]
            lines.append(line)
        return lines
